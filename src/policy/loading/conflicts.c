/* What is wrong only in the light of another entry. */
#include "base/memory.h"
#include "policy/model.h"

typedef enum { ROLE_ALLOW, ROLE_DENY, ROLE_SCOPE } Role;

/* Filed under these: a chain's first deny rule without `ports`; its first rule of all. */
enum { EVERY_PORT = 0, SOME_PORT = UINT16_MAX + 1 };

/* A chain is the rules of an index that have one host pattern. */
typedef struct {
    const Rule *chain;
    size_t port;
} HostPort;

/* Of the rules for a host and port, only the first is compared with others, and stands for all. */
typedef struct {
    const RuleIndex *hosts;
    Role role;
    bool are_tunnels; /* or else rules that need their requests to be seen */
    Table first;
    Arena arena;
} Rivals;

static void rivals_free(Rivals *rivals)
{
    table_free(&rivals->first);
    arena_free(&rivals->arena);
}

static const Rule *first_at(const Rivals *rivals, HostPort where)
{
    return table_get(&rivals->first, (View){(const char *)&where, sizeof where});
}

static void file_rule(Rivals *rivals, HostPort where, const Rule *rule)
{
    if (first_at(rivals, where))
        return;
    const char *key = arena_string(&rivals->arena, (View){(const char *)&where, sizeof where});
    table_put(&rivals->first, (View){key, sizeof where}, (void *)rule);
}

static bool needs_requests(const Rule *rule, Role role)
{
    if (role == ROLE_ALLOW && rule->site)
        return !rule->site->registry->is_watched || rule->site->registry->is_judged;
    return role == ROLE_SCOPE || rule->methods || rule->paths;
}

static void file_chain(Rivals *rivals, const Rule *chain)
{
    if (first_at(rivals, (HostPort){chain, SOME_PORT}))
        return;
    file_rule(rivals, (HostPort){chain, SOME_PORT}, chain);
    for (const Rule *rule = chain; rule; rule = rule->next) {
        if (!rivals->are_tunnels && !needs_requests(rule, rivals->role))
            continue;
        if (rivals->role == ROLE_DENY && !rule->ports)
            file_rule(rivals, (HostPort){chain, EVERY_PORT}, rule);
        for (size_t i = 0; i < rule_ports(rule)->count; i++)
            file_rule(rivals, (HostPort){chain, rule_ports(rule)->items[i]}, rule);
    }
}

/* The two have a host and port in common. A tunnel would carry requests past the other unseen. */
static void check_pair(const Rule *tunnel, const Rule *rule, Role role, Remarks *remarks)
{
    if (role == ROLE_ALLOW && rule->site && rule->site->registry->is_watched) {
        if (rule->site->registry->is_judged)
            mistake_in(remarks, tunnel->place,
                       "this tunnel leads to %s, and weir cannot apply the rules of `packages` "
                       "inside it; remove `protocol`, or name another host",
                       rule->site->text);
        return;
    }
    const char *what = NULL;
    if (role == ROLE_SCOPE)
        what = "the scope of the credential";
    else if (rule->methods || rule->paths)
        what = "the methods or paths of the rule";
    else if (role == ROLE_ALLOW && rule->site)
        what = "the registry";
    if (what)
        mistake_in(remarks, tunnel->place,
                   "this tunnel overlaps %s at %s, which weir cannot apply inside it; give them "
                   "different hosts or ports",
                   what, rule->place);
    else if (role == ROLE_ALLOW && rule->protocol != tunnel->protocol &&
             strcmp(rule->host.text, tunnel->host.text) == 0)
        mistake_in(remarks, tunnel->place,
                   "the rule at %s gives this host and port another protocol; keep one",
                   rule->place);
}

static bool has_room(const Remarks *remarks)
{
    return remarks->mistakes < REMARK_LIMIT;
}

/* Two host patterns overlap only if one covers the other, so each side looks up the other. */
static void check_against(Rivals *rivals, const Rule *rule, Role role, Remarks *remarks)
{
    Matches matches;
    index_find_pattern(rivals->hosts, rule->host, &matches);
    const Ports *ports = rule_ports(rule);
    size_t others = role == ROLE_DENY && !rule->ports ? SOME_PORT : EVERY_PORT;
    for (size_t i = 0; i < matches.count; i++) {
        file_chain(rivals, matches.chains[i]);
        for (size_t j = 0; j <= ports->count && has_room(remarks); j++) {
            size_t port = j < ports->count ? ports->items[j] : others;
            const Rule *rival = first_at(rivals, (HostPort){matches.chains[i], port});
            if (rival && rivals->are_tunnels)
                check_pair(rival, rule, role, remarks);
            else if (rival)
                check_pair(rule, rival, rivals->role, remarks);
        }
    }
}

static void check_within_tunnels(Rivals *tunnels, const Rules *rules, Role role, Remarks *remarks)
{
    for (size_t i = 0; i < LENGTH(rules); i++)
        check_against(tunnels, &rules->items[i], role, remarks);
}

static void check_around_tunnels(const Rules *tunnels, const RuleIndex *rules, Role role,
                                 Remarks *remarks)
{
    __attribute__((cleanup(rivals_free))) Rivals rivals = {.hosts = rules, .role = role};
    for (size_t i = 0; i < tunnels->count; i++)
        check_against(&rivals, &tunnels->items[i], ROLE_ALLOW, remarks);
}

static void check_tunnels(const Policy *policy, Remarks *remarks)
{
    AUTO_FREE Rules *tunnels = allocate(1, sizeof(Rules) + policy->allow->count * sizeof(Rule));
    for (size_t i = 0; i < policy->allow->count; i++)
        if (policy->allow->items[i].protocol != PROTOCOL_HTTP)
            tunnels->items[tunnels->count++] = policy->allow->items[i];
    __attribute__((cleanup(index_free))) RuleIndex index = {0};
    index_add(&index, tunnels);
    __attribute__((cleanup(rivals_free))) Rivals rivals = {.hosts = &index, .are_tunnels = true};

    for (size_t i = 0; i < LENGTH(policy->credentials); i++)
        check_within_tunnels(&rivals, policy->credentials->items[i].scope, ROLE_SCOPE, remarks);
    check_within_tunnels(&rivals, policy->allow, ROLE_ALLOW, remarks);
    check_within_tunnels(&rivals, policy->sites.known, ROLE_ALLOW, remarks);
    check_within_tunnels(&rivals, policy->sites.open, ROLE_ALLOW, remarks);
    check_within_tunnels(&rivals, policy->deny, ROLE_DENY, remarks);
    check_around_tunnels(tunnels, &policy->allowed, ROLE_ALLOW, remarks);
    check_around_tunnels(tunnels, &policy->denied, ROLE_DENY, remarks);
    check_around_tunnels(tunnels, &policy->scopes, ROLE_SCOPE, remarks);
}

static void claim(Table *taken, const char *key, const char *value, Credential *credential,
                  Remarks *remarks)
{
    const Credential *first = table_get(taken, view_of(value));
    if (first)
        mistake_in(remarks, credential->place,
                   "the credential at %s already has `%s: %s`; change one of them", first->place,
                   key, value);
    else
        table_put(taken, view_of(value), credential);
}

static void check_credentials(Credentials *credentials, Remarks *remarks)
{
    __attribute__((cleanup(table_free))) Table names = {0}, variables = {0};
    for (size_t i = 0; i < LENGTH(credentials); i++) {
        Credential *credential = &credentials->items[i];
        claim(&names, "name", credential->name, credential, remarks);
        if (credential->env)
            claim(&variables, "env", credential->env, credential, remarks);
    }
}

void policy_check_conflicts(const Policy *policy, Remarks *remarks)
{
    check_credentials(policy->credentials, remarks);
    if (policy->has_tunnels)
        check_tunnels(policy, remarks);
}
