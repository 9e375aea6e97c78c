#include "audit/replay/facts.h"

#include "policy/budgets.h"
#include "policy/credentials/foreign.h"
#include "policy/observe.h"
#include "policy/registries/git_wire.h"
#include "policy/registries/resource.h"

#define LIMIT_REASONS \
    "head_limit field_limit path_limit body_limit connection_limit stream_limit buffer_limit"

static void refuse(Case *item, const Reason *reason, const char *rule)
{
    case_rule(item,
              (Verdict){reason, rule, NULL, refusal_is_observed(item->retrial->policy, reason)});
}

/* The recorded refusal holds under the new policy too. */
static void uphold(Case *item)
{
    static const Reason AS_RECORDED = {"as_recorded", "the log has the reason", 403};
    const Reason *reason = reason_find(item->old_reason);
    reason = reason ? reason : &AS_RECORDED;
    /* What observe mode enforced once, it would again. */
    if (item->was == OUTCOME_DENIED && policy_observes(item->retrial->former))
        case_rule(item, (Verdict){.refusal = reason});
    else
        refuse(item, reason, NULL);
}

static bool was_inspected_as_body(const Case *item)
{
    Resource resource;
    return resource_find(item->retrial->former, &item->question.request, &resource) &&
           resource.type != RESOURCE_NONE && resource.body_is_checked;
}

static void weigh_body(Case *item)
{
    const Resource *resource = &item->answer.resource;
    if (!resource->site || resource->type == RESOURCE_NONE || !resource->body_is_checked)
        return;
    const Registry *registry = resource->site->registry;
    View refs = case_text(item, "refs");
    bool was_refused = case_was_for(item, "push_not_allowed not_a_download malformed check_limit");
    if (refs.length > 0 && !view_equals(refs, VIEW("*"))) {
        for (View ref; view_next(&refs, ' ', &ref);)
            if (!git_ref_is_allowed(ref, registry->push))
                refuse(item, &REASON_PUSH_NOT_ALLOWED, registry->place);
    } else if (!was_inspected_as_body(item) ||
               (refs.length > 0 && item->retrial->former != item->retrial->policy)) {
        case_doubt(item, "what the body asked of the repository");
    } else if (was_refused) {
        uphold(item);
    }
}

/* A git fetch names its commit in the body, and so only the record's purl has it. */
static void weigh_version(Case *item)
{
    const Package *package = item->answer.package;
    if (!package || package == &item->package || !item->answer.resource.body_is_checked ||
        !package_parse_purl(case_text(item, "purl"), &item->package, &(Error){0}))
        return;
    PackageVerdict verdict =
        judge_package(item->retrial->policy, &item->package, &item->question.facts);
    case_rule(item, (Verdict){verdict.refusal, verdict.rule, NULL, verdict.is_observed});
}

static void weigh_date(Case *item)
{
    if (!item->answer.awaits_date)
        return;
    if (case_was_for(item, "metadata_unreadable"))
        uphold(item);
    else if (item->now != OUTCOME_OBSERVED)
        case_doubt(item, "the package's date");
}

static void weigh_address(Case *item)
{
    const Url *mirror = item->answer.mirror;
    const Host *host = mirror ? &mirror->host : &item->host;
    const Address *address = item->question.address;
    if (address && case_was_for(item, "own_address"))
        case_rule(item, judge_address(item->retrial->policy, host,
                                      mirror ? mirror->port : item->question.request.port, *address,
                                      (OwnAddresses){address, 1}));
}

static void weigh_foreign(Case *item)
{
    const Policy *policy = item->retrial->policy, *former = item->retrial->former;
    const Question *question = &item->question;
    if (item->answer.protocol != PROTOCOL_HTTP || !foreign_is_of_concern(policy, &item->host) ||
        judge_allows_foreign(policy, &question->request) ||
        (question->referrer && question->referrer->foreign_credentials))
        return;
    bool was_inspected = foreign_is_of_concern(former, &item->host);
    bool is_foreign = case_has(item, "foreign");
    /* Where it has no concern, weir does not note the cookies and tokens that a host hands out. */
    if (is_foreign && was_inspected)
        refuse(item, &REASON_FOREIGN_CREDENTIAL, item->answer.verdict.rule);
    else if (is_foreign ||
             (!was_inspected && !policy_observes(former) && item->was != OUTCOME_DENIED))
        case_doubt(item, "whose credentials it held, if any");
}

static const Credential *credential_named(const Policy *policy, View name)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++)
        if (view_equals(name, view_of(credentials[i].name)))
            return &credentials[i];
    return NULL;
}

static bool is_in_scope(const Policy *policy, const Question *question, const Answer *answer,
                        const Credential *credential)
{
    const Credential *next = NULL;
    while ((next = answer_next_credential(policy, question, answer, next)) && next != credential)
        continue;
    return next != NULL;
}

static bool was_in_scope(const Case *item, const Credential *credential)
{
    Answer answer;
    Question question = {.request = item->question.request};
    question_answer(item->retrial->former, &question, &answer);
    return is_in_scope(item->retrial->former, &question, &answer, credential);
}

static bool has_same_allowance(const Credential *a, const Credential *b)
{
    return a && a->ttl == b->ttl && a->uses == b->uses && a->rate.count == b->rate.count &&
           a->rate.period == b->rate.period;
}

static void weigh_allowance(Case *item, const Credential *before, const Credential *after)
{
    if (!after->ttl && !after->uses && !after->rate.count)
        return;
    if (!has_same_allowance(before, after))
        case_doubt(item, "what would be left of the credential's ttl, uses and rate");
    else if (case_was_for(item, "credential_expired credential_used_up credential_rate"))
        uphold(item);
}

static void weigh_credential(Case *item, View name)
{
    static const Reason OUT_OF_SCOPE = {"out_of_scope", "no credential covers this request", 0};
    const Policy *policy = item->retrial->policy;
    const Credential *before = credential_named(item->retrial->former, name);
    const Credential *after = credential_named(policy, name);
    bool is_covered = after && is_in_scope(policy, &item->question, &item->answer, after);
    if (case_was_for(item, "credential_misuse")) {
        /* In scope, it was a header or parameter that named another method or path. */
        if (after && (!is_covered || (before && was_in_scope(item, before))))
            uphold(item);
    } else if (is_covered && item->now != OUTCOME_OBSERVED) {
        weigh_allowance(item, before, after);
    } else if (!before || was_in_scope(item, before)) {
        if (after && !is_covered && credential_has_placeholder(after) && !item->answer.mirror) {
            refuse(item, &REASON_CREDENTIAL_MISUSE, after->place);
        } else if (item->now != OUTCOME_DENIED) {
            item->now = OUTCOME_NO_CREDENTIAL;
            item->verdict =
                (Verdict){.refusal = &OUT_OF_SCOPE, .rule = after ? after->place : NULL};
        }
    }
}

static void weigh_credentials(Case *item)
{
    for (View names = case_text(item, "credential"), name; view_next(&names, ',', &name);)
        weigh_credential(item, name);
}

/* The sum is the same for the same budgets in any order, but not for 4 and 6 as for 5 and 5. */
static void add_budget(void *sum, const Budget *budget, UNUSED const char *rule)
{
    const uint64_t mixer = 0x9e3779b97f4a7c15u;
    uint64_t mixed = ((budget->requests * mixer) ^ budget->sent) * mixer;
    *(uint64_t *)sum += (mixed ^ mixed >> 32) * mixer;
}

static uint64_t sum_budgets(const Policy *policy, const Request *request)
{
    uint64_t sum = 0;
    if (policy_has_budgets(policy))
        budgets_visit(policy, request, add_budget, &sum);
    return sum;
}

static void weigh_budgets(Case *item)
{
    uint64_t budgets = sum_budgets(item->retrial->policy, &item->question.request);
    if (budgets && budgets != sum_budgets(item->retrial->former, &item->question.request))
        case_doubt(item, "what would be left of the budget");
    else if (budgets && case_was_for(item, "budget_spent"))
        uphold(item);
}

static bool is_tighter(const Limits *a, const Limits *b, bool has_body)
{
    return a->request_head < b->request_head || a->header_fields < b->header_fields ||
           a->path < b->path || a->connections < b->connections || a->streams < b->streams ||
           a->buffers < b->buffers || (has_body && a->body && (!b->body || a->body < b->body));
}

void case_weigh_limits(Case *item)
{
    const Policy *former = item->retrial->former;
    const Limits *after = policy_limits(item->retrial->policy);
    bool has_body = item->question.request.has_body, was_over = case_was_for(item, LIMIT_REASONS);
    if (item->was == OUTCOME_DENIED && !was_over)
        return;
    if (!former || (was_over ? is_tighter(policy_limits(former), after, has_body)
                             : is_tighter(after, policy_limits(former), has_body)))
        case_doubt(item, "how near it came to the limits");
    else if (was_over)
        uphold(item);
}

/* What the guest or a secret's source did wrong, no rule puts right. */
static void weigh_faults(Case *item)
{
    if (case_was_for(item, "malformed unsignable signing_limit credential_unavailable"))
        uphold(item);
}

void case_weigh_facts(Case *item)
{
    static void (*const FACTS[])(Case *) = {
        weigh_body,    weigh_version,     weigh_date,        weigh_address, weigh_foreign,
        weigh_budgets, case_weigh_limits, weigh_credentials, weigh_faults,
    };
    if (!item->retrial->former)
        case_doubt(item, "a policy that this weir can read");
    for (size_t i = 0; i < COUNT(FACTS) && item->retrial->former; i++)
        FACTS[i](item);
}
