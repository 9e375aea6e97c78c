#include "audit/replay/judge.h"

#include "audit/replay/facts.h"
#include "base/encoding.h"
#include "base/memory.h"
#include "policy/observe.h"
#include "policy/registries/resource.h"
#include "policy/registries/timestamp.h"
#include "trace/hash.h"

#define GUARD_REASONS "denied internal_address own_address link_local_address metadata_address"

/* Stands for a query, whose values are not recorded. No registry's grammar takes it. */
#define SOME_QUERY VIEW("-")

/* Requests */

static void find_address(Case *item)
{
    View via = case_text(item, "via");
    const Dialled *dialled =
        past_find_host(&item->retrial->past, via.length > 0 ? via : host_view(&item->host));
    if (dialled && dialled->has_refused && case_was_for(item, GUARD_REASONS))
        item->question.address = &dialled->refused;
    else if (dialled && dialled->has_admitted)
        item->question.address = &dialled->admitted;
}

static void read_request(Case *item, Buffer *query)
{
    Request *request = &item->question.request;
    request->secure = view_equals(case_text(item, "scheme"), VIEW("https"));
    request->method = case_text(item, "method");
    request->path = case_text(item, "path");
    request->has_body = case_has(item, "body");
    request->websocket = case_has(item, "websocket");
    if (case_has(item, "query_keys")) {
        buffer_format(query, "service=%.*s", VIEW_ARGS(case_text(item, "service")));
        request->query = case_has(item, "service") ? buffer_view(query) : SOME_QUERY;
    }
    PackageFacts *facts = &item->question.facts;
    facts->ignores_age = !case_has(item, "published") && !case_was_for(item, "package_undated");
    if (!facts->ignores_age) {
        facts->published = parse_timestamp(case_text(item, "published"));
        facts->now = parse_timestamp(case_text(item, "time"));
    }
    find_address(item);
}

/* False if the request that was redirected here is forgotten. */
static bool find_referrer(Case *item, Fate *fate)
{
    uint64_t follows = match_number(item->match, "follows");
    const Fate *first = past_find_request(&item->retrial->past, follows);
    if (!first || !first->registry)
        return first || !follows;
    item->question.referrer = fate->registry = first->registry;
    fate->is_judged_by_name = first->is_judged_by_name;
    if (package_parse_purl(case_text(item, "purl"), &item->package, &(Error){0})) {
        if (first->is_judged_by_name)
            item->package.version[0] = '\0';
        item->question.package = &item->package;
    }
    return true;
}

/* The log has the address of where it was fetched, which says nothing of another place. */
static void weigh_mirror(Case *item)
{
    const Url *mirror = item->answer.mirror;
    if (!item->question.address ||
        view_equals(case_text(item, "via"), mirror ? host_view(&mirror->host) : (View){0}))
        return;
    item->question.address = NULL;
    case_ask(item);
    if (item->was != OUTCOME_DENIED)
        case_doubt(item, "the address of where it would be fetched");
}

static bool is_recognised(const Answer *answer)
{
    return answer->resource.site && answer->resource.type != RESOURCE_NONE;
}

/* Whether the former policy had the same site, and nothing but its grammar to allow a query. */
static bool grammar_has_spoken(const Case *item)
{
    if (!item->retrial->former)
        return false;
    Answer former;
    question_answer(item->retrial->former, &(Question){.request = item->question.request}, &former);
    const Site *site = item->answer.resource.site;
    return former.verdict.refusal && former.resource.site &&
           former.resource.site->registry->kind == site->registry->kind &&
           strcmp(former.resource.site->text, site->text) == 0;
}

/* Some registries take some queries. The truth lies between the worst query and none. */
static void weigh_query(Case *item)
{
    const Site *site = item->answer.resource.site;
    if (!view_equals(item->question.request.query, SOME_QUERY) || item->question.referrer ||
        !site || !site->registry->kind->reads_requests)
        return;
    Outcome worst = item->now;
    bool is_settled = grammar_has_spoken(item);
    if (is_settled && case_was_for(item, "not_a_download path_not_allowed package_unknown"))
        return;
    item->question.request.query = (View){0};
    case_ask(item);
    if (item->now != worst && !(is_settled && item->was == OUTCOME_ALLOWED))
        case_give_up(item, "the values in the query");
}

static void weigh_redirects(Case *item, bool knows_referrer)
{
    Retrial *retrial = item->retrial;
    if (item->verdict.refusal &&
        (!knows_referrer || (item->verdict.refusal == &REASON_NOT_REDIRECTED &&
                             retrial->may_lack_redirects && item->was != OUTCOME_DENIED)))
        case_give_up(item, "what redirected to it");
    if (is_recognised(&item->answer) && item->was != OUTCOME_DENIED && !retrial->may_lack_redirects)
        retrial->may_lack_redirects =
            !retrial->former || !policy_has_site(retrial->former, &item->host);
}

/* A secret in the path is covered, and bytes that are not UTF-8 are replaced. */
static void weigh_path(Case *item)
{
    const Request *request = &item->question.request;
    if (item->now != item->was &&
        (view_contains(request->path, VIEW("****")) || case_has(item, "path_base64")) &&
        !verdict_stops(judge_destination(item->retrial->policy, request->host, request->port)))
        case_give_up(item, "the path as it was sent");
}

static void note_digests(const Case *item, Fate *fate)
{
    const Package *package = item->answer.package;
    const Retrial *retrial = item->retrial;
    if (!package || retrial->former == retrial->policy)
        return;
    AUTO_BUFFER Buffer before = {0}, after = {0};
    if (retrial->former)
        package_add_digests(retrial->former, package, &before);
    fate->digest_rule = package_add_digests(retrial->policy, package, &after);
    if (!view_equals(buffer_view(&before), buffer_view(&after)))
        fate->digests = string_copy(buffer_view(&after));
}

static void take_request(Retrial *retrial, const Match *match)
{
    Case item;
    bool has_host = case_open(&item, retrial, match);
    Fate *fate = past_add_request(&retrial->past, match_number(match, "request"));
    /* Which of these weir makes follows from the policy, and none is the guest's. */
    if (case_has(&item, "initiator"))
        return;
    retrial->changes->judged++;
    if (!has_host)
        return;
    if (case_has(&item, "malformed")) {
        case_weigh_limits(&item);
        case_close(&item, NULL);
        return;
    }

    AUTO_BUFFER Buffer query = {0};
    read_request(&item, &query);
    bool knows_referrer = find_referrer(&item, fate);
    case_ask(&item);
    weigh_mirror(&item);
    weigh_query(&item);
    weigh_redirects(&item, knows_referrer);
    if (item.now != OUTCOME_DENIED)
        case_weigh_facts(&item);
    weigh_path(&item);

    const Resource *resource = &item.answer.resource;
    if (is_recognised(&item.answer) && (!fate->registry || names_package(resource))) {
        fate->registry = resource->site->registry;
        fate->is_judged_by_name = resource->is_judged_by_name;
    }
    fate->is_open = case_close(&item, item.answer.package) && item.now != OUTCOME_DENIED;
    if (fate->is_open)
        note_digests(&item, fate);
}

/* Packages. Their requests have been judged, so this is only about what the response brought. */

static void weigh_digest(Case *item, const Fate *fate)
{
    View digests = view_of(fate->digests), recorded = case_text(item, "sha256");
    bool matches = digests.length == 0, is_comparable = recorded.length > 0;
    for (View digest, algorithm, value; view_next(&digests, ' ', &digest);) {
        if (!view_cut(digest, '-', &algorithm, &value))
            continue;
        AUTO_BUFFER Buffer bytes = {0}, digits = {0};
        base64_decode(&bytes, value);
        size_t count = buffer_length(&bytes);
        hex_encode(buffer_reserve(&digits, 2 * count), (const uint8_t *)buffer_data(&bytes), count);
        buffer_commit(&digits, 2 * count);
        is_comparable &= view_equals(algorithm, VIEW("sha256"));
        matches |= view_equals(buffer_view(&digits), recorded);
    }
    if (!matches && !is_comparable)
        case_doubt(item, "the kind of digest that the lock file has");
    else if (!matches)
        case_rule(item, (Verdict){.refusal = &REASON_DIGEST_MISMATCH,
                                  .rule = fate->digest_rule,
                                  .is_observed = refusal_is_observed(item->retrial->policy,
                                                                     &REASON_DIGEST_MISMATCH)});
}

static void take_package(Retrial *retrial, const Match *match)
{
    Case item;
    const Fate *fate = past_find_request(&retrial->past, match_number(match, "request"));
    if (!fate || !fate->is_open || !case_open(&item, retrial, match) ||
        !package_parse_purl(case_text(&item, "purl"), &item.package, &(Error){0}))
        return;
    bool was_stopped = item.was == OUTCOME_DENIED,
         was_mismatch = case_was_for(&item, "digest_mismatch");
    if (was_stopped && (was_mismatch ? !fate->digests : !case_is_about_package(&item)))
        return;
    item.now = OUTCOME_ALLOWED;
    /* A response may name the version behind a label. What allowed the label need not list it. */
    PackageVerdict verdict = judge_package(retrial->policy, &item.package, &item.question.facts);
    if (fate->registry && verdict.refusal != &REASON_PACKAGE_NOT_ALLOWED &&
        verdict.refusal != &REASON_PACKAGE_NOT_LISTED)
        case_rule(&item, (Verdict){verdict.refusal, verdict.rule, NULL, verdict.is_observed});
    if (fate->digests)
        weigh_digest(&item, fate);
    /* The record repeats what observe mode found of its request. */
    if (item.was == OUTCOME_OBSERVED && item.now == OUTCOME_ALLOWED &&
        !(was_mismatch && fate->digests))
        item.now = OUTCOME_OBSERVED;
    case_close(&item, &item.package);
}

/* Connections */

static void note_address(Case *item, Address *address)
{
    Host literal;
    if (!host_parse(case_text(item, "address"), &literal) || !literal.is_address)
        return;
    *address = literal.address;
    item->question.address = address;
    Dialled *dialled = past_add_host(&item->retrial->past, host_view(&item->host));
    bool is_refused = item->was == OUTCOME_DENIED;
    *(is_refused ? &dialled->refused : &dialled->admitted) = literal.address;
    *(is_refused ? &dialled->has_refused : &dialled->has_admitted) = true;
}

/* weir does not look into a tunnel, nor further into a connection that it refuses. */
static void weigh_protocol(Case *item, View spoken)
{
    Protocol protocol = item->answer.protocol;
    bool was_tunnel = spoken.length > 0;
    bool names_host =
        is_one_of(spoken, "tls") || view_equals(case_text(item, "sni"), host_view(&item->host));
    if ((protocol == PROTOCOL_HTTP && !was_tunnel) ||
        (protocol == PROTOCOL_TLS && case_was_for(item, "not_tls host_mismatch")))
        item->now = item->was;
    else if (protocol == PROTOCOL_HTTP || (protocol == PROTOCOL_TLS && !names_host))
        case_doubt(item, "what was spoken on the connection");
    else
        case_weigh_facts(item);
}

static void take_connect(Retrial *retrial, const Match *match)
{
    Case item;
    Address address;
    if (!case_open(&item, retrial, match))
        return;
    note_address(&item, &address);
    View spoken = case_text(&item, "protocol");
    uint64_t connection = match_number(match, "connection");
    /* A dial for HTTP is judged with its requests, and a tunnel may try several addresses. */
    if (case_has(&item, "initiator") || view_equals(spoken, VIEW("http")) ||
        connection == retrial->last_tunnel)
        return;
    retrial->last_tunnel = connection;
    retrial->changes->judged++;
    case_ask(&item);
    if (item.now != OUTCOME_DENIED)
        weigh_protocol(&item, spoken);
    /* Observe mode opens no tunnels, so where nothing went before, nothing goes now. */
    if (spoken.length == 0 && item.answer.protocol == PROTOCOL_HTTP)
        item.now = item.was;
    case_close(&item, NULL);
}

/* A body or a tunnel that was cut on the way. What more it held, nobody saw. */
static void take_ending(Retrial *retrial, const Match *match)
{
    Case item;
    if (retrial->former == retrial->policy || !match_is_denied(match) ||
        !case_open(&item, retrial, match) ||
        !case_was_for(&item, "budget_spent body_limit foreign_credential"))
        return;
    const Fate *fate = past_find_request(&retrial->past, match_number(match, "request"));
    if (fate && !fate->is_open)
        return;
    case_give_up(&item, "the rest of what was being sent");
    case_close(&item, NULL);
}

void retrial_take(Retrial *retrial, const Match *match)
{
    if (match->type == RECORD_REQUEST)
        take_request(retrial, match);
    else if (match->type == RECORD_PACKAGE)
        take_package(retrial, match);
    else if (match->type == RECORD_CONNECT)
        take_connect(retrial, match);
    else if (match->type == RECORD_RESPONSE || match->type == RECORD_CONNECT_END)
        take_ending(retrial, match);
}

void retrial_end_log(Retrial *retrial)
{
    past_end_log(&retrial->past);
    retrial->former = NULL;
    retrial->last_tunnel = 0;
    retrial->may_lack_redirects = false;
}
