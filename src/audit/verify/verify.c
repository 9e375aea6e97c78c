#include "audit/verify/verify.h"

#include <sys/file.h>

#include "audit/verify/census.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/store.h"

typedef struct {
    const char *state, *sandbox;
    bool only_abandoned;
    size_t reported;
} Search;

static bool is_wanted(const Search *search, const Expected *expected)
{
    bool is_abandoned = expected->end.seq == 0 && !expected->running && !expected->is_removed;
    return (is_abandoned || !search->only_abandoned) &&
           (!search->sandbox || strcmp(search->sandbox, expected->sandbox) == 0);
}

static bool verify_wanted(Search *search, const Key *key, OnFinding *on_finding, void *context,
                          Error *error)
{
    AUTO_CENSUS Census census = {0};
    AUTO_FREE char *ledger_path = store_ledger_path(search->state);
    Finding ledger = {.path = ledger_path};
    UNUSED AUTO_CLOSE int lock = store_lock_logs(search->state, LOCK_SH);
    if (!census_take(&census, search->state, key, &ledger, error))
        return false;

    if (ledger.kind != FINDING_INTACT) {
        on_finding(context, &ledger);
        search->reported++;
    }
    for (size_t i = 0; i < census.count; i++) {
        const Expected *expected = census.in_order[i];
        if (!is_wanted(search, expected))
            continue;
        AUTO_FREE char *path = store_log_path(search->state, expected->sandbox);
        Finding finding = verify_log(path, expected, key);
        on_finding(context, &finding);
        search->reported++;
    }
    return true;
}

bool verify_state(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                  void *context, Error *error)
{
    Search search = {state, .sandbox = sandbox};
    if (!verify_wanted(&search, key, on_finding, context, error))
        return false;
    if (search.reported == 0 && sandbox)
        return fail(error, "%s knows no sandbox %s", state, sandbox);
    return search.reported > 0 || fail(error, "%s holds no logs", state);
}

/* Signatures are most of the cost of a long ledger, and are checked only if there is work. */
static bool may_find_any(const Search *search)
{
    AUTO_CENSUS Census census = {0};
    AUTO_FREE char *path = store_ledger_path(search->state);
    bool may = !census_take(&census, search->state, NULL, &(Finding){.path = path}, &(Error){0});
    for (size_t i = 0; i < census.count; i++)
        may |= is_wanted(search, census.in_order[i]);
    return may;
}

bool verify_abandoned(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                      void *context, Error *error)
{
    Search search = {state, sandbox, .only_abandoned = true};
    return !may_find_any(&search) || verify_wanted(&search, key, on_finding, context, error);
}
