/*
 * A log is closed only if it verifies as far as it goes. What follows its last seal could have been
 * rewritten by anyone who can write the file, so the closing record says where that part begins.
 */
#include "supervisor/api/recovery.h"

#include <inttypes.h>
#include <unistd.h>

#include "audit/verify/verify.h"
#include "base/memory.h"
#include "supervisor/snapshots.h"
#include "supervisor/snapshots/budgets.h"
#include "trace/log.h"
#include "trace/store.h"
#include "vmm/cgroup.h"
#include "vmm/image/image.h"

#define LOCK_TIME (10 * SECOND)
#define LOCK_CHECK_TIME (20 * MILLISECOND)

typedef struct {
    const char *state;
    void (*say)(const char *message);
    bool ledger_is_damaged, all_are_whole;
} Recovery;

static void record_recovery(Buffer *batch, const Finding *finding)
{
    const LogTail *tail = &finding->tail;
    AUTO_BUFFER Buffer detail = {0};
    buffer_add(&detail, VIEW("its supervisor was killed"));
    if (tail->records > finding->signed_records)
        buffer_format(&detail, "; seq %" PRIu64 " to %" PRIu64 " had not been signed",
                      finding->signed_records + 1, tail->records);
    if (tail->torn > 0)
        buffer_format(&detail, "; a torn record of %" PRIu64 " bytes was dropped", tail->torn);
    Record record = record_begin(batch, RECORD_SANDBOX_END);
    record_text(&record, FIELD_CAUSE, VIEW(CAUSE_RECOVERED));
    record_text(&record, FIELD_DETAIL, buffer_view(&detail));
    record_end(&record);
}

/* Nothing vouches for such a log, and its sandbox ran nothing. */
static bool never_began(const Finding *finding)
{
    return finding->kind == FINDING_CUT && finding->tail.records == 0;
}

static bool mend(const Recovery *recovery, const Finding *finding, Error *error)
{
    if (finding->tail.records == 0 && !never_began(finding))
        return fail(error, "%s", finding->cause);
    if (recovery->ledger_is_damaged)
        return fail(error, "the ledger is damaged");
    if (never_began(finding))
        return unlink(finding->path) == 0 || fail_errno(error, "cannot remove it");
    AUTO_BUFFER Buffer closing = {0};
    if (finding->kind == FINDING_CUT) /* else it lacks only its end in the ledger */
        record_recovery(&closing, finding);
    return log_mend(recovery->state, finding->sandbox, &finding->tail, buffer_view(&closing),
                    error);
}

static void on_finding(void *context, const Finding *finding)
{
    Recovery *recovery = context;
    if (!finding->sandbox) {
        recovery->ledger_is_damaged = finding->kind == FINDING_DAMAGED;
        return;
    }
    Error error;
    bool mended = mend(recovery, finding, &error);
    recovery->all_are_whole &= mended;
    const char *deed = never_began(finding) ? "removed the unbegun log" : "recovered";
    AUTO_FREE char *line =
        mended ? string_format("%s %s", deed, finding->path)
               : string_format("left %s as it is: %s", finding->path, error.message);
    recovery->say(line);
}

static bool recover_logs(const char *state, const char *sandbox, void (*say)(const char *message))
{
    Recovery recovery = {state, say, .all_are_whole = true};
    Error error;
    Key *key = key_of_host(state, &error);
    bool looked = key && verify_abandoned(state, key, sandbox, on_finding, &recovery, &error);
    key_free(key);
    if (!looked) {
        fail_while(&error, "cannot recover logs");
        say(error.message);
    }
    return looked && recovery.all_are_whole;
}

/* A child of the dead supervisor may hold the log's lock for a moment longer. */
bool recover_log(const char *state, const char *sandbox, void (*say)(const char *message))
{
    AUTO_FREE char *path = store_log_path(state, sandbox);
    for (Microseconds waited = 0; store_is_being_written(path); waited += LOCK_CHECK_TIME) {
        if (waited > LOCK_TIME)
            return false;
        usleep(LOCK_CHECK_TIME);
    }
    return access(path, F_OK) != 0 || recover_logs(state, sandbox, say);
}

void recover_state(const char *state, void (*say)(const char *message))
{
    recover_logs(state, NULL, say);
    snapshots_clear_leftovers(state);
    budgets_clear_links(state);
    image_clear_leftovers(state);
    cgroup_clear_leftovers();
}
