/* What a Policy holds. Private to src/policy: loading/keys.c reads it in, policy.c indexes it. */
#pragma once

#include "policy/credentials/credential.h"
#include "policy/packages/rules.h"
#include "policy/registries/sites.h"

typedef LIST_OF(Credential) Credentials;
typedef enum { MODE_UNSAID, MODE_ENFORCE, MODE_OBSERVE } Mode;
enum { FLOOR_RULES, OWN_RULES, RULE_LAYERS };
typedef enum { RESOLVE_UNSAID, RESOLVE_NO, RESOLVE_YES } Resolve;

typedef struct {
    const Ranges *allow_ranges;
    const Ranges *may_open; /* the floor's bound on all that is opened, or NULL */
} GuardSettings;

typedef struct {
    const char *path, *certificates;
} Authorities;

typedef struct {
    const char *proxy; /* its URL */
    SecretSource auth;
    Rules *except;
    Resolve resolve;
    Authorities ca;
    ParentProxy parent; /* made from the above */
} Upstream;

struct Policy {
    /* As the keys gave them. */
    uint64_t version;
    const Strings *include;
    Mode mode;
    Registries *registries;
    Registries *watched; /* those of the host's clients, where only `allow` may open them */
    Packages packages[RULE_LAYERS]; /* a package must pass both */
    Rules *allow, *deny;
    Credentials *credentials;
    GuardSettings guard;
    Upstream upstream;
    Limits limits;
    const struct PolicyTests *tests;
    const Strings *files;

    /* Made from those. */
    Sites sites;
    RuleIndex allowed, denied, scopes, excepted;
    Table first_in_scope; /* see credentials/scopes.h */
    size_t floor_denials; /* how many of `deny`, from its start, are the floor's */
    bool has_budgets;
    bool has_tunnels;
    bool has_models;               /* a rule says `llm` */
    AdvisoryRule advisory_sources; /* of both layers */

    const char **file_list;
    View resolved_text;

    Arena arena;
};

extern const Type POLICY_TYPE, LIMITS_TYPE;

/* Whether an allow rule for the request's host allows it, whatever the deny rules say. */
bool rule_allows(const Policy *policy, const Rule *rule, const Request *request);

/* Notes a mistake wherever rules contradict each other. */
void policy_check_conflicts(const Policy *policy, Remarks *remarks);
