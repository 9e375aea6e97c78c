/* Where a version is absent or cannot be ordered, doubt counts against a file, not a listing. */
#include "policy/packages/judge.h"

#include <stdio.h>

#include "base/units.h"
#include "policy/model.h"
#include "policy/observe.h"

typedef struct {
    const Packages *rules;
    const Package *package;
    const PackageFacts *facts;
    const char *rule; /* that refuses it */
    Buffer detail;    /* goes on from the purl */
} Trial;

static bool has_version(const Package *package)
{
    return package->version[0] != '\0';
}

/* A repository has no releases, and its entry under `registries` has named it already. */
static bool is_release(const Package *package)
{
    return package->ecosystem != &GIT_PACKAGES;
}

static PatternMatch match_in(const PackageSet *set, const Package *package)
{
    PatternMatch match;
    set_find(set, package, &match);
    return match;
}

static bool set_admits(const PackageSet *set, const Package *package)
{
    return match_in(set, package) >= (has_version(package) ? MATCH_YES : MATCH_MAYBE);
}

static const Reason *apply_deny(Trial *trial)
{
    PatternMatch match;
    const PackageRule *rule = set_find(&trial->rules->deny, trial->package, &match);
    if (match < (has_version(trial->package) ? MATCH_MAYBE : MATCH_YES))
        return NULL;
    trial->rule = rule->place;
    if (rule->note)
        buffer_format(&trial->detail, " (%s)", rule->note);
    return &REASON_PACKAGE_DENIED;
}

static const Reason *apply_advisories(Trial *trial)
{
    const struct AdvisorySettings *settings = &trial->rules->advisories;
    if (!settings->place || !trial->package->ecosystem->osv)
        return NULL;
    trial->rule = settings->place;
    if (!trial->facts->advisories)
        return &REASON_METADATA_UNREADABLE;
    Advisory found;
    if (!advisories_find(trial->facts->advisories, &settings->rule, trial->package, &found) ||
        (!found.is_malware && set_admits(&settings->except, trial->package)))
        return NULL;
    buffer_format(&trial->detail, " (%s)", found.description);
    return found.is_malware ? &REASON_MALWARE : &REASON_VULNERABLE;
}

static const Reason *apply_allow(Trial *trial)
{
    const PackageSet *allowed = &trial->rules->allow;
    const Package *package = trial->package;
    if (!allowed->list || (!is_release(package) && !set_names(allowed, package->ecosystem)) ||
        set_admits(allowed, package))
        return NULL;
    Package whole = package_as_a_whole(package);
    PatternMatch match;
    const PackageRule *nearest = set_find(allowed, &whole, &match);
    trial->rule = (nearest ? nearest : allowed->list->items)->place;
    if (nearest)
        buffer_format(&trial->detail, " (the policy allows %s)", nearest->purl.text);
    return &REASON_PACKAGE_NOT_ALLOWED;
}

static const Reason *apply_only(Trial *trial)
{
    const struct OnlyRule *only = &trial->rules->only;
    if (!only->place || !is_release(trial->package) ||
        inventory_lists(only->inventory, trial->package) ||
        set_admits(&only->except, trial->package))
        return NULL;
    trial->rule = only->place;
    AUTO_BUFFER Buffer versions = {0};
    inventory_add_versions(only->inventory, trial->package, &versions);
    if (buffer_length(&versions) > 0)
        buffer_format(&trial->detail, " (they list %s)", buffer_string(&versions));
    return &REASON_PACKAGE_NOT_LISTED;
}

static bool needs_date(const Packages *rules, const Package *package)
{
    return rules->min_age.place && is_release(package) &&
           match_in(&rules->min_age.except, package) != MATCH_YES;
}

static const Reason *apply_min_age(Trial *trial)
{
    const PackageFacts *facts = trial->facts;
    if (facts->ignores_age || !has_version(trial->package) ||
        !needs_date(trial->rules, trial->package))
        return NULL;
    trial->rule = trial->rules->min_age.place;
    if (facts->published == 0)
        return &REASON_PACKAGE_UNDATED;
    Microseconds age = facts->now - facts->published, least = trial->rules->min_age.age;
    if (age >= least)
        return NULL;
    buffer_format(&trial->detail, " is %s old, and must be %s",
                  duration_text(MAX(age, SECOND)).text, duration_text(least).text);
    return &REASON_PACKAGE_TOO_NEW;
}

static void pronounce(const Trial *trial, const Reason *refusal, PackageVerdict *verdict)
{
    Package plain = *trial->package;
    plain.qualifiers[0] = '\0';
    AUTO_BUFFER Buffer detail = {0};
    package_add_purl(&plain, &detail);
    buffer_add(&detail, buffer_view(&trial->detail));
    snprintf(verdict->detail, sizeof verdict->detail, "%s", buffer_string(&detail));
    verdict->refusal = refusal;
    verdict->rule = trial->rule;
}

/* The first refusal that holds, or else the first that is observed. */
PackageVerdict judge_package(const Policy *policy, const Package *package,
                             const PackageFacts *facts)
{
    static const Reason *(*const RULES[])(Trial *) = {apply_deny, apply_advisories, apply_allow,
                                                      apply_only, apply_min_age};
    PackageVerdict verdict = {0};
    for (size_t i = 0; i < COUNT(RULES) * RULE_LAYERS && !package_verdict_stops(&verdict); i++) {
        size_t layer = i % RULE_LAYERS;
        Trial trial = {.rules = &policy->packages[layer], .package = package, .facts = facts};
        const Reason *refusal = RULES[i / RULE_LAYERS](&trial);
        bool is_observed = layer == OWN_RULES && refusal_is_observed(policy, refusal);
        if (refusal && !(is_observed && verdict.refusal)) {
            pronounce(&trial, refusal, &verdict);
            verdict.is_observed = is_observed;
        }
        buffer_free(&trial.detail);
    }
    return verdict;
}

bool package_needs_date(const Policy *policy, const Package *package)
{
    return needs_date(&policy->packages[FLOOR_RULES], package) ||
           needs_date(&policy->packages[OWN_RULES], package);
}

bool package_may_be_stopped_by_date(const Policy *policy, const Package *package)
{
    return policy_observes(policy) ? needs_date(&policy->packages[FLOOR_RULES], package)
                                   : package_needs_date(policy, package);
}

static bool restricts(const Packages *rules, const Package *package, const Advisories *advisories)
{
    Package whole = package_as_a_whole(package);
    return needs_date(rules, &whole) || match_in(&rules->deny, &whole) != MATCH_NO ||
           (rules->allow.list && match_in(&rules->allow, &whole) != MATCH_YES) ||
           (rules->only.place && match_in(&rules->only.except, &whole) != MATCH_YES) ||
           (advisories && rules->advisories.place &&
            advisories_mention(advisories, &rules->advisories.rule, &whole));
}

bool package_is_restricted(const Policy *policy, const Package *package,
                           const Advisories *advisories)
{
    const Packages *own = &policy->packages[OWN_RULES], firm = packages_in_every_mode(own);
    return restricts(&policy->packages[FLOOR_RULES], package, advisories) ||
           restricts(policy_observes(policy) ? &firm : own, package, advisories);
}

BodyFilter *package_check_digest(const Policy *policy, const Package *package, const char **rule)
{
    const struct OnlyRule *only = &policy->packages[OWN_RULES].only;
    *rule = only->place;
    return only->place ? inventory_check_digest(only->inventory, package) : NULL;
}

const char *package_add_digests(const Policy *policy, const Package *package, Buffer *list)
{
    const struct OnlyRule *only = &policy->packages[OWN_RULES].only;
    if (only->place)
        inventory_add_digests(only->inventory, package, list);
    return only->place;
}

const AdvisoryRule *policy_advisory_rule(const Policy *policy)
{
    return policy->advisory_sources.paths ? &policy->advisory_sources : NULL;
}
