#include "policy/advice/lint.h"

#include "base/memory.h"
#include "policy/advice/shared_hosts.h"
#include "policy/guard.h"
#include "policy/model.h"

static void lint_breadth(const Rule *rule, const char *effect, Remarks *remarks)
{
    const char *host = rule->host.text;
    bool is_wild = view_starts_with(view_of(host), VIEW("*."));
    const char *storage = is_wild || !rule->paths ? shared_storage(view_of(host)) : NULL;
    if (is_any_host(rule->host))
        warn_of(remarks, rule->place, "any_host", "\"%s\" %s anybody's server; name the hosts",
                host, effect);
    else if (storage)
        warn_of(remarks, rule->place, "shared_storage", "\"%s\" %s anybody's %s; name yours %s",
                host, effect, storage, is_wild ? "in the host" : "under `paths`");
    else if (is_wild && is_public_suffix(host + 2))
        warn_of(
            remarks, rule->place, "public_suffix",
            "\"%s\" %s strangers' sites, since anybody can have a name under %s; name the hosts",
            host, effect, host + 2);
}

/* A rule for an address opens it, unless the floor's bound leaves it out. */
static bool stays_closed(const Policy *policy, const Range *range)
{
    const Ranges *bound = policy->guard.may_open;
    if (!range || !bound || !guard_refusal(*range))
        return false;
    Address first = guard_unwrap(range->first);
    for (size_t i = 0; i < bound->count; i++)
        if (range_contains((Range){first, range->bits}, bound->items[i].first))
            return false;
    return !ranges_contain(bound, first);
}

static void lint_localhost(const Policy *policy, Remarks *remarks)
{
    const Rule *first = table_get(&policy->allowed.names.table, VIEW("localhost"));
    Host host;
    if (!first || policy->upstream.proxy || !host_parse(VIEW("localhost"), &host))
        return;
    static const Address LOOPBACK[] = {ADDRESS_V4(127, 0, 0, 1), {{[15] = 1}}};
    for (size_t i = 0; i < COUNT(LOOPBACK); i++)
        if (judge_address(policy, &host, 0, LOOPBACK[i], (OwnAddresses){0}).refusal !=
            &REASON_OWN_ADDRESS)
            return;
    warn_of(remarks, first->place, "closed_address",
            "the guard keeps localhost closed; open it with `addresses: [127.0.0.1]`");
}

/* Asks the judge, so that denies and package rules count. */
static void lint_writes(const Policy *policy, const Site *site, Table *warned, Remarks *remarks)
{
    AUTO_FREE char *path = string_format("%.*s/name", VIEW_ARGS(site->url.path));
    Request request = {.host = &site->url.host,
                       .port = site->url.port,
                       .secure = site->url.secure,
                       .path = view_of(path),
                       .has_body = true};
    for (View rest = VIEW("PUT POST PATCH DELETE"); view_next(&rest, ' ', &request.method);) {
        Verdict verdict = judge_request(policy, &request);
        if (verdict.refusal || !verdict.rule || table_get(warned, view_of(verdict.rule)))
            continue;
        table_put(warned, view_of(verdict.rule), warned);
        warn_of(remarks, verdict.rule, "writable_registry",
                "this allows %.*s to the %s registry at %s, where data can be published; for "
                "downloads, an entry under `registries` is enough",
                VIEW_ARGS(request.method), site->registry->kind->name, site->text);
    }
}

static void lint_registries(const Policy *policy, Remarks *remarks)
{
    __attribute__((cleanup(table_free))) Table warned = {0}, counts = {0};
    __attribute__((cleanup(arena_free))) Arena arena = {0};
    for (size_t i = 0; policy->allow && i < policy->sites.count; i++) {
        const Site *site = policy->sites.items[i];
        if (site->role != SITE_URL || site->registry->kind->hosts_code)
            continue;
        size_t *count = table_get(&counts, host_view(&site->url.host));
        if (!count) {
            count = arena_allocate(&arena, sizeof *count);
            table_put(&counts, host_view(&site->url.host), count);
        }
        if (++*count <= MOST_RIVALS)
            lint_writes(policy, site, &warned, remarks);
    }
}

void policy_lint(const Policy *policy, Remarks *remarks)
{
    if (policy_observes(policy))
        warn_of(remarks, &policy->mode, "observe_mode",
                "requests that no rule lists are let through; remove this to enforce the policy");
    for (size_t i = 0; i < LENGTH(policy->allow); i++) {
        const Rule *rule = &policy->allow->items[i];
        lint_breadth(rule, "opens", remarks);
        if (stays_closed(policy, rule->host.range))
            warn_of(remarks, rule->place, "closed_address",
                    "the floor keeps %s closed; remove the rule, or have the floor's `guard` "
                    "list the range",
                    rule->host.text);
    }
    for (size_t i = 0; i < LENGTH(policy->credentials); i++) {
        const Rules *scope = policy->credentials->items[i].scope;
        for (size_t j = 0; j < LENGTH(scope); j++)
            if (scope->items[j].host.text[0] == '*')
                lint_breadth(&scope->items[j], "hands the secret to", remarks);
    }
    lint_localhost(policy, remarks);
    lint_registries(policy, remarks);
    lint_rules(policy, remarks);
    lint_packages(policy, remarks);
    lint_credentials(policy, remarks);
}
