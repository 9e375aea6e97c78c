#include "policy/loading/rule_keys.h"

#include "policy/guard.h"

/* clang-format off */
#define REQUEST_KEYS                             \
    FIELD(Rule, host, HOST_TYPE, KEY_REQUIRED),  \
    FIELD(Rule, ports, PORT_TYPE, KEY_LIST),     \
    FIELD(Rule, methods, METHOD_TYPE, KEY_LIST), \
    FIELD(Rule, paths, PATH_TYPE, KEY_LIST)

#define RULE_TYPE(table, finisher)                                                     \
    {.size = sizeof(Rule), .keys = (table), .abbreviates = true, .finish = (finisher), \
     .example = "{host: api.example.com}"}
/* clang-format on */

static const Key BUDGET_KEYS[] = {
    FIELD(Budget, requests, COUNT_TYPE, 0),
    FIELD(Budget, sent, SIZE_TYPE, 0),
    {0},
};

const Type BUDGET_TYPE = {
    .size = sizeof(Budget),
    .keys = BUDGET_KEYS,
    .example = "budget: {requests: 1000, sent: 10M}",
};

static const Ports TLS_PORTS = {1, {443}};

static const Key ALLOW_KEYS[] = {
    REQUEST_KEYS,
    FIELD(Rule, addresses, RANGE_TYPE, KEY_LIST),
    FIELD(Rule, tls_only, SWITCH_TYPE, 0),
    FIELD(Rule, websocket, SWITCH_TYPE, 0),
    FIELD(Rule, protocol, PROTOCOL_TYPE, 0),
    FIELD(Rule, foreign_credentials, SWITCH_TYPE, 0),
    FIELD(Rule, budget, BUDGET_TYPE, 0),
    FIELD(Rule, llm, PROVIDER_TYPE, 0),
    FIELD(Rule, record_prompts, SWITCH_TYPE, 0),
    PLACE(Rule),
    {0},
};

static const Key DENY_KEYS[] = {
    REQUEST_KEYS,
    {"reason", &TEXT_TYPE, offsetof(Rule, note), 0},
    PLACE(Rule),
    {0},
};

static const Key SCOPE_KEYS[] = {REQUEST_KEYS, {0}};
static const Key EXCEPT_KEYS[] = {FIELD(Rule, host, HOST_TYPE, KEY_REQUIRED), {0}};

/* A rule for every path is no rule about paths, and so has no quarrel with an odd one. */
static void drop_needless_paths(Rule *rule)
{
    for (size_t i = 0; i < LENGTH(rule->paths); i++)
        if (strcmp(rule->paths->items[i], "/**") == 0)
            rule->paths = NULL;
}

static bool finish_allow(UNUSED Reader *reader, void *object, Error *error)
{
    Rule *rule = object;
    const Reason *refusal = rule->host.range ? guard_refusal(*rule->host.range) : NULL;
    if (refusal && !guard_can_open(refusal))
        return fail(error, "host: %s; remove the rule", refusal->explanation);
    if (rule->protocol != PROTOCOL_HTTP && (rule->methods || rule->paths || rule->websocket))
        return fail(error, "weir does not look inside a tunnel; remove `protocol`, or else "
                           "`methods`, `paths` and `websocket`");
    if (rule->protocol != PROTOCOL_HTTP && (rule->llm || rule->record_prompts))
        return fail(error, "weir does not look inside a tunnel; remove `protocol`, or else "
                           "`llm` and `record_prompts`");
    if (rule->protocol != PROTOCOL_HTTP && rule->tls_only)
        return fail(error, "`tls_only` is for HTTP; for a tunnel, say only `protocol: tls`");
    if (rule->protocol == PROTOCOL_TCP && !rule->ports)
        return fail(error, "`protocol: tcp` needs its ports, as in `ports: [5432]`");
    if ((rule->protocol == PROTOCOL_TLS || rule->tls_only) && !rule->ports)
        rule->ports = &TLS_PORTS;
    drop_needless_paths(rule);
    return true;
}

static bool finish_scope(UNUSED Reader *reader, void *object, Error *error)
{
    Rule *rule = object;
    drop_needless_paths(rule);
    return !is_any_host(rule->host) ||
           fail(error, "a scope of \"%s\" would hand the secret to any host; name the hosts",
                rule->host.text);
}

const Type ALLOW_TYPE = RULE_TYPE(ALLOW_KEYS, finish_allow);
const Type DENY_TYPE = RULE_TYPE(DENY_KEYS, NULL);
const Type SCOPE_TYPE = RULE_TYPE(SCOPE_KEYS, finish_scope);
const Type EXCEPT_TYPE = RULE_TYPE(EXCEPT_KEYS, NULL);
