#include "policy/credentials/scopes.h"

typedef struct {
    const Rule *chain;
    const Credential *credential;
} Run;

static View key_of(const Run *run)
{
    return (View){(const char *)run, sizeof *run};
}

/* A chain's own first run needs no entry. */
static void note_run(Policy *policy, Rule *rule)
{
    Matches matches;
    index_find_pattern(&policy->scopes, rule->host, &matches);
    Run run = {matches.chains[0], rule->credential};
    if (run.chain->credential != run.credential &&
        !table_get(&policy->first_in_scope, key_of(&run)))
        table_put(&policy->first_in_scope,
                  (View){arena_string(&policy->arena, key_of(&run)), sizeof run}, rule);
}

void scopes_index(Policy *policy)
{
    for (size_t i = 0; i < LENGTH(policy->credentials); i++) {
        Credential *credential = &policy->credentials->items[i];
        for (size_t j = 0; j < LENGTH(credential->scope); j++) {
            credential->scope->items[j].credential = credential;
            credential->scope->items[j].place = credential->place;
        }
        index_add(&policy->scopes, credential->scope);
    }
    for (size_t i = 0; i < LENGTH(policy->credentials); i++)
        for (size_t j = 0; j < LENGTH(policy->credentials->items[i].scope); j++)
            note_run(policy, &policy->credentials->items[i].scope->items[j]);
}

void scopes_find(const Policy *policy, const Credential *credential, const Host *host,
                 Matches *matches)
{
    index_find(&policy->scopes, host, matches);
    size_t kept = 0;
    for (size_t i = 0; i < matches->count; i++) {
        const Rule *first = matches->chains[i];
        if (first->credential != credential)
            first = table_get(&policy->first_in_scope, key_of(&(Run){first, credential}));
        if (first)
            matches->chains[kept++] = first;
    }
    matches->count = kept;
}

const Rule *scopes_next(Matches *matches)
{
    const Rule *rule = matches_next(matches);
    if (rule && rule->next && rule->next->credential != rule->credential)
        matches->position++;
    return rule;
}
