/* Credentials that are never sent, or that the sandbox holds. */
#include "policy/advice/lint.h"
#include "policy/model.h"

static bool is_same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

/* False only where the patterns part in plain text. "/a" and "/a/b" count as meeting. */
static bool paths_may_meet(const char *a, const char *b)
{
    return strncmp(a, b, MIN(strcspn(a, "*%"), strcspn(b, "*%"))) == 0;
}

static bool lists_may_meet(const Strings *a, const Strings *b,
                           bool (*meet)(const char *, const char *))
{
    if (!a || !b || a->count * b->count > KIB)
        return true;
    for (size_t i = 0; i < a->count * b->count; i++)
        if (meet(a->items[i / b->count], b->items[i % b->count]))
            return true;
    return false;
}

static bool rules_may_meet(const Rule *scope, const Rule *rule)
{
    const Ports *ports = rule_ports(scope);
    bool shares_port = ports->count * rule_ports(rule)->count > MIB;
    for (size_t i = 0; i < ports->count && !shares_port; i++)
        shares_port |= ports_contain(rule_ports(rule), ports->items[i]);
    return shares_port && lists_may_meet(scope->methods, rule->methods, is_same) &&
           lists_may_meet(scope->paths, rule->paths, paths_may_meet);
}

/* Notes ".example.com" and ".com" for a rule for "api.example.com". */
static void note_endings(const Rules *rules, Table *endings)
{
    for (size_t i = 0; i < LENGTH(rules); i++)
        for (const char *dot = rules->items[i].host.text; (dot = strchr(dot, '.')); dot++)
            table_put(endings, view_of(dot), endings);
}

static bool may_be_reached(const Policy *policy, const Table *endings, const Rule *scope)
{
    const Range *range = scope->host.range;
    if (range ? range->bits < 128 && policy->allowed.ranges.table.count > 0
              : scope->host.text[0] == '*' && table_get(endings, view_of(scope->host.text + 1)))
        return true;
    Matches matches;
    index_find_pattern(&policy->allowed, scope->host, &matches);
    size_t tried = 0;
    for (const Rule *rule; (rule = matches_next(&matches));)
        if (++tried > MOST_RIVALS || rules_may_meet(scope, rule))
            return true;
    return false;
}

static void lint_scope(const Policy *policy, const Table *endings, const Credential *credential,
                       Remarks *remarks)
{
    bool is_reached = false;
    for (size_t i = 0; i < credential->scope->count; i++) {
        const Rule *scope = &credential->scope->items[i];
        if (rule_ports(scope)->count == 1 && rule_ports(scope)->items[0] == 80)
            warn_of(remarks, credential->place, "plain_scope",
                    "a secret goes only over TLS, and the scope of `%s` has only port 80 at %s; "
                    "give the port of its https",
                    credential->name, scope->host.text);
        is_reached |= may_be_reached(policy, endings, scope);
    }
    if (!is_reached)
        warn_of(remarks, credential->place, "unreached_credential",
                "no allow rule or registry reaches the scope of `%s`, and a credential allows "
                "nothing by itself; allow its requests to %s, or remove it",
                credential->name, credential->scope->items[0].host.text);
}

void lint_credentials(const Policy *policy, Remarks *remarks)
{
    if (!policy->credentials)
        return;
    __attribute__((cleanup(table_free))) Table endings = {0};
    note_endings(policy->allow, &endings);
    note_endings(policy->sites.open, &endings);
    for (size_t i = 0; i < policy->credentials->count; i++) {
        const Credential *credential = &policy->credentials->items[i];
        if (credential->expose)
            warn_of(remarks, credential->place, "exposed_secret",
                    "the sandbox holds the secret of `%s` itself; where it travels over HTTPS, "
                    "replace `expose` with a `header` and a `scope`",
                    credential->name);
        else
            lint_scope(policy, &endings, credential, remarks);
    }
}
