#include "policy/judge.h"

#include "policy/credentials/scopes.h"
#include "policy/floor.h"
#include "policy/guard.h"
#include "policy/observe.h"
#include "policy/path.h"
#include "policy/registries/evasion.h"
#include "policy/registries/resource.h"

static Verdict verdict_of(const Reason *refusal, const Rule *rule)
{
    return (Verdict){.refusal = refusal,
                     .rule = rule ? rule->place : NULL,
                     .note = rule && refusal == &REASON_DENIED ? rule->note : NULL};
}

static bool reaches_port(const Rule *rule, uint16_t port)
{
    return port == 0 || ports_contain(rule_ports(rule), port);
}

static bool denies_port(const Rule *rule, uint16_t port)
{
    return !rule->ports || ports_contain(rule->ports, port);
}

/* The guard */

static bool may_be_opened(const Policy *policy, Address address)
{
    return floor_may_open(policy, (Range){guard_unwrap(address), 128});
}

/* Why the address needs a rule to open it, or NULL. */
static const Reason *closed_because(const Policy *policy, Address address, OwnAddresses own)
{
    Address inner = guard_unwrap(address);
    const Reason *refusal = guard_refusal((Range){inner, 128});
    if (!guard_can_open(refusal))
        return refusal;
    for (size_t i = 0; i < own.count; i++)
        if (address_equals(guard_unwrap(own.items[i]), inner))
            return &REASON_OWN_ADDRESS;
    if (refusal == &REASON_INTERNAL_ADDRESS && ranges_contain(policy->guard.allow_ranges, inner) &&
        may_be_opened(policy, inner))
        return NULL;
    return refusal;
}

/* A `host` such as 0.0.0.0/0 does not name the internal space that it happens to span. */
static bool rule_opens(const Policy *policy, const Rule *rule, Address address)
{
    const Range *named = rule->host.range;
    if (!may_be_opened(policy, address))
        return false;
    return ranges_contain(rule->addresses, guard_unwrap(address)) ||
           (named && range_contains(*named, address) &&
            (named->bits == 128 || guard_refusal(*named)));
}

/* A deny rule that leaves nothing of the host on this port. */
static const Rule *find_outright_denial(const Policy *policy, const Host *host, uint16_t port)
{
    Matches matches;
    index_find(&policy->denied, host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));)
        if (!rule->methods && !rule->paths && denies_port(rule, port))
            return rule;
    return NULL;
}

Verdict judge_address(const Policy *policy, const Host *host, uint16_t port, Address address,
                      OwnAddresses own)
{
    const Reason *closed = closed_because(policy, address, own);
    if (!guard_can_open(closed))
        return verdict_of(closed, NULL);

    /* A denied address stays denied under any name. */
    Address spellings[] = {address, guard_unwrap(address)};
    for (size_t i = 0; i < COUNT(spellings); i++) {
        Host literal = {.is_address = true, .address = spellings[i]};
        const Rule *denial = find_outright_denial(policy, &literal, port);
        if (denial)
            return verdict_of(&REASON_DENIED, denial);
    }

    Matches matches;
    index_find(&policy->allowed, host, &matches);
    for (const Rule *rule; closed && (rule = matches_next(&matches));)
        if (reaches_port(rule, port) && rule_opens(policy, rule, address))
            return verdict_of(NULL, rule);
    return verdict_of(closed, NULL);
}

Verdict judge_parent_address(Address address)
{
    const Reason *refusal = guard_refusal((Range){address, 128});
    return verdict_of(guard_can_open(refusal) ? NULL : refusal, NULL);
}

/* Destinations */

static Verdict guard_literal(const Policy *policy, const Host *host, uint16_t port)
{
    return host->is_address ? judge_address(policy, host, port, host->address, (OwnAddresses){0})
                            : (Verdict){0};
}

/* A closed address is allowed only by the rules that open it. */
static bool rule_reaches_host(const Policy *policy, const Rule *rule, const Host *host)
{
    return !host->is_address || rule_opens(policy, rule, host->address) ||
           !closed_because(policy, host->address, (OwnAddresses){0});
}

/* The narrowest allow rule for the host and port. `nearest` gets one for the host alone. */
static const Rule *find_destination(const Policy *policy, const Host *host, uint16_t port,
                                    const Rule **nearest)
{
    Matches matches;
    index_find(&policy->allowed, host, &matches);
    *nearest = matches.count > 0 ? matches.chains[0] : NULL;
    for (const Rule *rule; (rule = matches_next(&matches));)
        if (reaches_port(rule, port) && rule_reaches_host(policy, rule, host))
            return rule;
    return NULL;
}

Verdict judge_destination(const Policy *policy, const Host *host, uint16_t port)
{
    Verdict guarded = guard_literal(policy, host, port);
    if (guarded.refusal)
        return guarded;
    const Rule *nearest, *rule = find_outright_denial(policy, host, port);
    if (rule)
        return verdict_of(&REASON_DENIED, rule);
    rule = find_destination(policy, host, port, &nearest);
    if (rule)
        return verdict_of(NULL, rule);
    Verdict unlisted =
        verdict_of(nearest ? &REASON_PORT_NOT_ALLOWED : &REASON_NOT_ALLOWED, nearest);
    unlisted.is_observed = refusal_is_observed(policy, unlisted.refusal);
    return unlisted;
}

Protocol judge_protocol(const Policy *policy, const Host *host, uint16_t port)
{
    const Rule *nearest;
    const Rule *rule = policy->has_tunnels ? find_destination(policy, host, port, &nearest) : NULL;
    return rule ? rule->protocol : PROTOCOL_HTTP;
}

/* Requests */

static Verdict apply_denials_of(const Policy *policy, const Host *host, const Request *request)
{
    const Rule *about_paths = NULL;
    Matches matches;
    index_find(&policy->denied, host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));) {
        if (!denies_port(rule, request->port) ||
            !any_matches(rule->methods, request->method, view_equals_caseless))
            continue;
        if (any_matches(rule->paths, request->path, path_may_match))
            return verdict_of(&REASON_DENIED, rule);
        about_paths = about_paths ? about_paths : rule;
    }
    if (about_paths && path_is_ambiguous(request->path))
        return verdict_of(&REASON_AMBIGUOUS_PATH, about_paths);
    return (Verdict){0};
}

/* Those for an IPv4 address hold for its NAT64 spelling too. */
static Verdict apply_deny_rules(const Policy *policy, const Request *request)
{
    const Host *host = request->host;
    Verdict verdict = apply_denials_of(policy, host, request);
    if (verdict.refusal || !host->is_address || address_is_v4(host->address))
        return verdict;
    Host inner = {.is_address = true, .address = guard_unwrap(host->address)};
    return apply_denials_of(policy, &inner, request);
}

/* Why an allow rule or a scope for the request's host does not cover it, or NULL. */
static const Reason *shortfall(const Rule *rule, const Request *request)
{
    if (rule->tls_only && !request->secure)
        return &REASON_TLS_REQUIRED;
    if (!ports_contain(rule_ports(rule), request->port) || rule->protocol != PROTOCOL_HTTP)
        return &REASON_PORT_NOT_ALLOWED;
    if (!any_matches(rule->methods, request->method, view_equals))
        return &REASON_METHOD_NOT_ALLOWED;
    if (rule->paths && path_is_ambiguous(request->path))
        return &REASON_AMBIGUOUS_PATH;
    if (!any_matches(rule->paths, request->path, path_surely_matches))
        return &REASON_PATH_NOT_ALLOWED;
    return NULL;
}

/* A rule that allows a registry's host whole must not become a way round the package rules. */
static const Reason *evasion_refusal(const Policy *policy, const Rule *rule, const Request *request)
{
    bool is_meant = rule->paths || (rule->methods && !is_one_of(request->method, "GET HEAD"));
    return sites_find_blind_spot(policy, request, is_meant) ? &REASON_PACKAGE_UNKNOWN : NULL;
}

/* A refusal names the rule that came nearest to allowing the request. */
static size_t nearness(const Reason *refusal)
{
    static const Reason *const FAR_TO_NEAR[] = {
        &REASON_NOT_ALLOWED,    &REASON_PORT_NOT_ALLOWED,   &REASON_TLS_REQUIRED,
        &REASON_NOT_REDIRECTED, &REASON_METHOD_NOT_ALLOWED, &REASON_PATH_NOT_ALLOWED,
        &REASON_NOT_A_DOWNLOAD,
    };
    size_t rank = 0;
    while (rank < COUNT(FAR_TO_NEAR) && FAR_TO_NEAR[rank] != refusal)
        rank++;
    return rank;
}

/* Why an allow rule that reaches the request's host does not allow it, or NULL. */
static const Reason *rule_refusal(const Policy *policy, const Rule *rule, const Request *request,
                                  const Site *recogniser)
{
    const Reason *refusal = shortfall(rule, request);
    if (!refusal && rule->site)
        refusal = site_refusal_given(rule->site, request, recogniser);
    else if (!refusal && !recogniser)
        refusal = evasion_refusal(policy, rule, request);
    if (!refusal && request->websocket && !rule->websocket)
        refusal = &REASON_WEBSOCKET_NOT_ALLOWED;
    return refusal;
}

static Verdict apply_allow_rules(const Policy *policy, const Request *request,
                                 const Site *recogniser)
{
    Verdict nearest = {.refusal = &REASON_NOT_ALLOWED};
    Matches matches;
    index_find(&policy->allowed, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));) {
        if (!rule_reaches_host(policy, rule, request->host))
            continue;
        const Reason *refusal = rule_refusal(policy, rule, request, recogniser);
        if (!refusal)
            return verdict_of(NULL, rule);
        if (nearness(refusal) > nearness(nearest.refusal))
            nearest = verdict_of(refusal, rule);
    }
    return nearest;
}

/* Deny rules and the guard have had their say, but rules about packages need to see theirs. */
static Verdict observe(const Policy *policy, const Request *request, Verdict unlisted)
{
    if (!refusal_is_observed(policy, unlisted.refusal))
        return unlisted;
    const Rule *hiding_place = sites_find_hiding_place(policy, request);
    if (hiding_place)
        return verdict_of(&REASON_PACKAGE_UNKNOWN, hiding_place);
    unlisted.is_observed = true;
    return unlisted;
}

Verdict judge_found(const Policy *policy, const Request *request, const Resource *found)
{
    if (judge_protocol(policy, request->host, request->port) != PROTOCOL_HTTP) {
        Verdict tunnel = judge_destination(policy, request->host, request->port);
        tunnel.refusal = tunnel.refusal ? tunnel.refusal : &REASON_TUNNEL_ONLY;
        return tunnel;
    }
    Verdict verdict = guard_literal(policy, request->host, request->port);
    if (!verdict.refusal)
        verdict = apply_deny_rules(policy, request);
    if (verdict.refusal)
        return verdict;
    const Site *recogniser = found && found->type != RESOURCE_NONE ? found->site : NULL;
    return observe(policy, request, apply_allow_rules(policy, request, recogniser));
}

Verdict judge_request(const Policy *policy, const Request *request)
{
    return judge_found(policy, request, NULL);
}

Verdict judge_redirected(const Policy *policy, const Registry *registry, const Request *request)
{
    Verdict verdict = judge_request(policy, request);
    if (!verdict.refusal || verdict.refusal == &REASON_TUNNEL_ONLY ||
        guard_literal(policy, request->host, request->port).refusal ||
        apply_deny_rules(policy, request).refusal)
        return verdict;
    Matches matches;
    index_find(&policy->allowed, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));)
        if ((!rule->site || rule->site->registry == registry) && !shortfall(rule, request) &&
            rule_reaches_host(policy, rule, request->host))
            return verdict_of(NULL, rule);
    return verdict;
}

Verdict judge_mirrored(const Policy *policy, const Site *site, const Request *asked,
                       const Request *sent)
{
    Verdict at_site = {.refusal = asked ? site_refusal(site, asked) : NULL,
                       .rule = site->registry->place};
    at_site.is_observed = refusal_is_observed(policy, at_site.refusal);
    if (verdict_stops(at_site))
        return at_site;
    Verdict at_mirror = judge_redirected(policy, site->registry, sent);
    return at_site.refusal && !verdict_stops(at_mirror) ? at_site : at_mirror;
}

bool rule_allows(const Policy *policy, const Rule *rule, const Request *request)
{
    return rule_reaches_host(policy, rule, request->host) &&
           !rule_refusal(policy, rule, request, NULL);
}

bool judge_allows_foreign(const Policy *policy, const Request *request)
{
    Matches matches;
    index_find(&policy->allowed, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));)
        if ((rule->site ? rule->site->registry->foreign_credentials : rule->foreign_credentials) &&
            rule_allows(policy, rule, request))
            return true;
    return false;
}

bool credential_covers(const Policy *policy, const Credential *credential, const Request *request)
{
    /* TRACE, and Microsoft's TRACK, ask the server to send the request's headers back. */
    if (!request->secure || view_equals_caseless(request->method, VIEW("TRACE")) ||
        view_equals_caseless(request->method, VIEW("TRACK")))
        return false;
    Matches matches;
    scopes_find(policy, credential, request->host, &matches);
    for (const Rule *rule; (rule = scopes_next(&matches));)
        if (!shortfall(rule, request))
            return true;
    return false;
}
