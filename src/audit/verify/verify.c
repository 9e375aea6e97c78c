#include "audit/verify/verify.h"

#include <sys/file.h>

#include "audit/verify/census.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/store.h"

bool verify_state(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                  void *context, Error *error)
{
    AUTO_CENSUS Census census = {0};
    AUTO_FREE char *ledger_path = store_ledger_path(state);
    Finding ledger = {.path = ledger_path};
    UNUSED AUTO_CLOSE int lock = store_lock_logs(state, LOCK_SH);
    if (!census_take(&census, state, key, &ledger, error))
        return false;
    bool reported = ledger.kind != FINDING_INTACT;
    if (reported)
        on_finding(context, &ledger);

    for (size_t i = 0; i < census.count; i++) {
        const Expected *expected = census.in_order[i];
        if (sandbox && strcmp(sandbox, expected->sandbox) != 0)
            continue;
        AUTO_FREE char *path = store_log_path(state, expected->sandbox);
        Finding finding = verify_log(path, expected, key);
        on_finding(context, &finding);
        reported = true;
    }
    if (!reported && sandbox)
        return fail(error, "%s knows no sandbox %s", state, sandbox);
    return reported || fail(error, "%s holds no logs", state);
}

static bool is_abandoned(const Expected *expected, const char *sandbox)
{
    return expected->end.seq == 0 && !expected->running && !expected->is_removed &&
           (!sandbox || strcmp(sandbox, expected->sandbox) == 0);
}

/* Signatures are most of the cost of a long ledger, and are checked only if there is work. */
static bool may_have_abandoned(const char *state, const char *sandbox, Finding ledger)
{
    AUTO_CENSUS Census census = {0};
    Error ignored;
    bool may = !census_take(&census, state, NULL, &ledger, &ignored);
    for (size_t i = 0; i < census.count; i++)
        may |= is_abandoned(census.in_order[i], sandbox);
    return may;
}

bool verify_abandoned(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                      void *context, Error *error)
{
    AUTO_CENSUS Census census = {0};
    AUTO_FREE char *ledger_path = store_ledger_path(state);
    Finding ledger = {.path = ledger_path};
    if (!may_have_abandoned(state, sandbox, ledger))
        return true;
    UNUSED AUTO_CLOSE int lock = store_lock_logs(state, LOCK_SH);
    if (!census_take(&census, state, key, &ledger, error))
        return false;
    if (ledger.kind != FINDING_INTACT)
        on_finding(context, &ledger);
    for (size_t i = 0; i < census.count; i++) {
        if (!is_abandoned(census.in_order[i], sandbox))
            continue;
        AUTO_FREE char *path = store_log_path(state, census.in_order[i]->sandbox);
        Finding finding = verify_log(path, census.in_order[i], key);
        on_finding(context, &finding);
    }
    return true;
}
