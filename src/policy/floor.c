#include "policy/floor.h"

#include "policy/advice/tests.h"
#include "policy/guard.h"
#include "policy/loading/values.h"
#include "policy/path.h"

static void overrule(Remarks *remarks, const void *setting, const char *key, const void *by)
{
    Position floor = remarks_locate(remarks, by);
    if (remarks_locate(remarks, setting).file)
        warn_of(remarks, setting, "overruled", "the floor overrules this `%s`, at %s:%u", key,
                floor.file, floor.line);
}

static size_t isolation_strength(const char *name)
{
    static const char *const WEAK_TO_STRONG[] = {"namespace", "gvisor", "microvm"};
    size_t strength = COUNT(WEAK_TO_STRONG);
    while (strength > 0 && !view_equals(view_of(name), view_of(WEAK_TO_STRONG[strength - 1])))
        strength--;
    return strength;
}

/* True if it lowered one. Each but the isolation has 64 bits, and is 0 where there is none. */
static bool lower_limits(const Type *type, char *limits, const char *floor, Remarks *remarks)
{
    bool overrules = false;
    for (const Key *key = type->keys; key->name; key++) {
        uint64_t *limit = (void *)(limits + key->offset);
        const uint64_t *most = (const void *)(floor + key->offset);
        if (key->type->keys) {
            if (lower_limits(key->type, limits + key->offset, floor + key->offset, remarks))
                overrule(remarks, limit, key->name, most);
            continue;
        }
        if (key->type == &ISOLATION_TYPE || *most == 0 || (*limit != 0 && *limit <= *most))
            continue;
        if (type->holds_settings)
            overrule(remarks, limit, key->name, most);
        overrules |= *limit != 0;
        *limit = *most;
    }
    return overrules;
}

static void apply_limits(Limits *limits, const Limits *floor, Remarks *remarks)
{
    lower_limits(&LIMITS_TYPE, (char *)limits, (const char *)floor, remarks);
    if (isolation_strength(limits->isolation) < isolation_strength(floor->isolation)) {
        overrule(remarks, &limits->isolation, "isolation", &floor->isolation);
        limits->isolation = floor->isolation;
    }
}

bool floor_may_open(const Policy *policy, Range range)
{
    const Ranges *bound = policy->guard.may_open;
    return !bound || range_lies_in(range, bound->items, bound->count);
}

static void warn_of_closed(const Policy *policy, const Ranges *ranges, const void *subject,
                           Remarks *remarks)
{
    for (size_t i = 0; i < LENGTH(ranges); i++)
        if (guard_refusal(ranges->items[i]) && !floor_may_open(policy, ranges->items[i]))
            warn_of(remarks, subject, "overruled",
                    "the floor keeps %s closed; only the ranges under its `guard` can be opened",
                    address_text(ranges->items[i].first).text);
}

static void apply_guard(Policy *policy, const GuardSettings *floor, Remarks *remarks)
{
    GuardSettings *guard = &policy->guard;
    guard->may_open =
        list_join(&policy->arena, floor->may_open, floor->allow_ranges, sizeof(Range));
    warn_of_closed(policy, guard->allow_ranges, &guard->allow_ranges, remarks);
    for (size_t i = 0; i < LENGTH(policy->allow); i++)
        warn_of_closed(policy, policy->allow->items[i].addresses, policy->allow->items[i].place,
                       remarks);
    for (size_t i = 0; i < LENGTH(policy->registries); i++)
        warn_of_closed(policy, policy->registries->items[i].addresses,
                       policy->registries->items[i].place, remarks);
    guard->allow_ranges =
        list_join(&policy->arena, guard->allow_ranges, floor->allow_ranges, sizeof(Range));
}

/* A parent of the policy's choice could take a request anywhere, past the floor's addresses. */
static void apply_upstream(Policy *policy, const Upstream *floor, Remarks *remarks)
{
    Upstream *upstream = &policy->upstream;
    Authorities own = upstream->ca;
    if (floor->proxy) {
        overrule(remarks, &upstream->proxy, "proxy", &floor->proxy);
        *upstream = *floor;
        upstream->parent.auth = floor->parent.auth ? &upstream->auth : NULL;
    } else if (upstream->proxy && (policy->guard.may_open || upstream->resolve == RESOLVE_NO)) {
        mistake_in(remarks, &upstream->proxy,
                   "weir cannot hold this parent proxy to the floor's addresses; remove it, or "
                   "have `upstream` put in the floor");
    }
    AUTO_BUFFER Buffer both = {0};
    buffer_add(&both, view_of(own.certificates));
    buffer_add(&both, view_of(floor->ca.certificates));
    if (buffer_length(&both) > 0)
        upstream->ca.certificates = arena_string(&policy->arena, buffer_view(&both));
}

static const Rule *find_own_denial(const Policy *policy, const Url *url)
{
    View path = url->path.length > 0 ? url->path : VIEW("/");
    Matches matches;
    index_find(&policy->denied, &url->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));)
        if (rule < policy->deny->items + policy->floor_denials &&
            (!rule->ports || ports_contain(rule->ports, url->port)) &&
            any_matches(rule->methods, VIEW("POST"), view_equals) &&
            (any_matches(rule->paths, path, path_may_match) || path_is_ambiguous(path)))
            return rule;
    return NULL;
}

void floor_check_token_services(const Policy *policy, Remarks *remarks)
{
    for (size_t i = 0; i < LENGTH(policy->credentials); i++) {
        const Credential *credential = &policy->credentials->items[i];
        const OAuthForm *form = &credential->oauth2;
        for (size_t j = 0; j < LENGTH(form->addresses); j++)
            if (!floor_may_open(policy, form->addresses->items[j]))
                mistake_in(remarks, credential->place,
                           "oauth2: the floor does not let the range at %s be opened; list only "
                           "ranges that are under its `guard`",
                           address_text(form->addresses->items[j].first).text);
        Url url;
        Error ignored;
        if (!form->token_url || !url_parse(view_of(form->token_url), &url, &ignored))
            continue;
        const Rule *denial = find_own_denial(policy, &url);
        if (denial)
            mistake_in(remarks, credential->place,
                       "oauth2: the floor denies this `token_url`, at %s; give another",
                       denial->place);
    }
}

void floor_apply(Policy *policy, Policy *floor, Remarks *remarks)
{
    if (floor->mode == MODE_ENFORCE && policy->mode == MODE_OBSERVE) {
        overrule(remarks, &policy->mode, "mode", &floor->mode);
        policy->mode = MODE_ENFORCE;
    }
    policy->floor_denials = LENGTH(floor->deny);
    policy->deny = list_join(&policy->arena, floor->deny, policy->deny, sizeof(Rule));
    policy->tests = list_join(&policy->arena, policy->tests, floor->tests, sizeof(PolicyTest));
    policy->packages[FLOOR_RULES] = floor->packages[OWN_RULES];
    apply_guard(policy, &floor->guard, remarks);
    apply_upstream(policy, &floor->upstream, remarks);
    apply_limits(&policy->limits, &floor->limits, remarks);
}
