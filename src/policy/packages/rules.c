#include "policy/packages/rules.h"

#include "base/memory.h"

static void set_index(PackageSet *set)
{
    for (size_t i = LENGTH(set->list); i-- > 0;) {
        PackageRule *rule = &set->list->items[i];
        if (rule->purl.has_glob) {
            rule->next = set->globs;
            set->globs = rule;
        } else {
            rule->next = table_get(&set->by_name, view_of(rule->purl.key));
            table_put(&set->by_name, view_of(rule->purl.key), rule);
        }
    }
}

const PackageRule *set_find(const PackageSet *set, const Package *package, PatternMatch *match)
{
    const PackageRule *best = NULL;
    const PackageRule *chains[] = {table_get(&set->by_name, view_of(package->key)), set->globs};
    *match = MATCH_NO;
    for (size_t i = 0; i < COUNT(chains); i++) {
        for (const PackageRule *rule = chains[i]; rule && *match != MATCH_YES; rule = rule->next) {
            PatternMatch found = pattern_match(&rule->purl, package);
            best = found > *match ? rule : best;
            *match = MAX(found, *match);
        }
    }
    return best;
}

bool set_names(const PackageSet *set, const Ecosystem *ecosystem)
{
    for (size_t i = 0; i < LENGTH(set->list); i++)
        if (set->list->items[i].purl.ecosystem == ecosystem)
            return true;
    return false;
}

static bool set_covers(const PackageSet *set, const Ecosystem *ecosystem)
{
    for (const PackageRule *rule = set->globs; rule; rule = rule->next)
        if (pattern_covers_ecosystem(&rule->purl, ecosystem))
            return true;
    return false;
}

static void for_each_set(Packages *packages, void (*visit)(PackageSet *set))
{
    visit(&packages->allow);
    visit(&packages->deny);
    visit(&packages->min_age.except);
    visit(&packages->advisories.except);
    visit(&packages->only.except);
}

void packages_index(Packages *packages)
{
    for_each_set(packages, set_index);
}

static void set_free(PackageSet *set)
{
    table_free(&set->by_name);
}

void packages_free(Packages *packages)
{
    for_each_set(packages, set_free);
    if (packages->only.inventory)
        inventory_free(packages->only.inventory);
}

bool packages_concern(const Packages *packages, const RegistryKind *kind)
{
    const Ecosystem *ecosystem = kind->ecosystem;
    for (const PackageRule *rule = packages->deny.globs; rule; rule = rule->next)
        if (!rule->purl.ecosystem)
            return true;
    if (kind->hosts_code)
        return set_names(&packages->deny, ecosystem) || set_names(&packages->allow, ecosystem);
    return (packages->advisories.place && ecosystem->osv) ||
           (packages->allow.list && !set_covers(&packages->allow, ecosystem)) ||
           (packages->min_age.place && !set_covers(&packages->min_age.except, ecosystem)) ||
           (packages->only.place && !set_covers(&packages->only.except, ecosystem)) ||
           set_names(&packages->deny, ecosystem);
}

static bool has_dates(const RegistryKind *kind)
{
    return kind->has_dates;
}

static bool has_advisories(const RegistryKind *kind)
{
    return kind->ecosystem->osv;
}

/* The first registry on which a rule cannot hold. `patterns` gets what would except them all. */
static const Registry *find_unenforced(const Registries *registries, const PackageSet *except,
                                       bool (*can_enforce)(const RegistryKind *), Buffer *patterns)
{
    const Registry *first = NULL;
    for (size_t i = 0; i < LENGTH(registries); i++) {
        const RegistryKind *kind = registries->items[i].kind;
        AUTO_FREE char *pattern = string_format("\"pkg:%s/*\"", kind->ecosystem->type);
        if (kind->hosts_code || can_enforce(kind) || set_covers(except, kind->ecosystem) ||
            view_contains(buffer_view(patterns), view_of(pattern)))
            continue;
        buffer_format(patterns, "%s%s", first ? ", " : "", pattern);
        first = first ? first : &registries->items[i];
    }
    return first;
}

void packages_check(const Packages *packages, const Registries *registries, Remarks *remarks)
{
    AUTO_BUFFER Buffer undated = {0}, unmatched = {0};
    const Registry *registry =
        find_unenforced(registries, &packages->min_age.except, has_dates, &undated);
    if (packages->min_age.place && registry)
        mistake_in(remarks, packages->min_age.place,
                   "the %s registry at %s does not say when its packages were published, so "
                   "`min_age` cannot hold there; write min_age: {age: ..., except: [%s]}",
                   registry->kind->name, registry->place, buffer_string(&undated));
    registry =
        find_unenforced(registries, &packages->advisories.except, has_advisories, &unmatched);
    if (packages->advisories.place && registry)
        mistake_in(remarks, packages->advisories.place,
                   "weir cannot match advisories to the packages of the %s registry at %s; write "
                   "advisories: {from: [...], except: [%s]}",
                   registry->kind->name, registry->place, buffer_string(&unmatched));
}
