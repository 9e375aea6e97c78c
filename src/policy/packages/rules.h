/* What a policy's `packages` holds. Private to src/policy. */
#pragma once

#include "policy/packages/judge.h"
#include "policy/packages/pattern.h"
#include "policy/registries/entries.h"

typedef struct PackageRule {
    PackagePattern purl;
    const char *note; /* a deny rule's own `reason` */
    const char *place;
    const struct PackageRule *next; /* in its set: with the same name, or with a glob */
} PackageRule;

/* Rules, indexed so that a list of many names costs one lookup. */
typedef struct {
    LIST_OF(PackageRule) * list;
    Table by_name;
    const PackageRule *globs;
} PackageSet;

/* Each of the last three is in force if it has a place. */
typedef struct {
    PackageSet allow, deny;
    struct AgeRule {
        Microseconds age;
        PackageSet except;
        const char *place;
    } min_age;
    struct AdvisorySettings {
        const Strings *from, *ignore;
        Severity severity;
        PackageSet except;
        const char *place;
        AdvisoryRule rule; /* made from the above */
    } advisories;
    struct OnlyRule {
        const Strings *files;
        const char *listed; /* the inventory, exported */
        PackageSet except;
        const char *place;
        Inventory *inventory;
        size_t files_read, files_noted; /* of `files`; of the inventory's */
    } only;
} Packages;

extern const Type PACKAGES_TYPE;

/* Fills `only.listed`, once all files have been read. */
void packages_export_inventory(Packages *packages, Arena *arena);

void packages_index(Packages *packages);
void packages_free(Packages *packages);

/* Whether any rule may refuse a package of this kind of registry. */
bool packages_concern(const Packages *packages, const RegistryKind *kind);

/* A view of those that can refuse in observe mode too: `deny`, and `advisories` for malware. */
static inline Packages packages_in_every_mode(const Packages *packages)
{
    return (Packages){.deny = packages->deny, .advisories = packages->advisories};
}

/* A rule that one of the registries cannot enforce is a mistake. */
void packages_check(const Packages *packages, const Registries *registries, Remarks *remarks);

/* The first rule that matches best. `match` says how well. */
const PackageRule *set_find(const PackageSet *set, const Package *package, PatternMatch *match);

/* Whether a rule names the ecosystem by its type, and not by a glob. */
bool set_names(const PackageSet *set, const Ecosystem *ecosystem);
