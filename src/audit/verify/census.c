#include "audit/verify/census.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/memory.h"
#include "trace/ledger.h"
#include "trace/reader.h"
#include "trace/store.h"

static Expected *expected_of(Census *census, View sandbox)
{
    Expected *expected = table_get(&census->by_id, sandbox);
    if (!expected) {
        expected = NEW(Expected);
        expected->sandbox = string_copy(sandbox);
        table_put(&census->by_id, view_of(expected->sandbox), expected);
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
        *APPEND(census->in_order, census->count) = expected;
    }
    return expected;
}

void census_free(Census *census)
{
    for (size_t i = 0; i < census->count; i++) {
        free(census->in_order[i]->sandbox);
        free(census->in_order[i]);
    }
    free(census->in_order);
    table_free(&census->by_id);
}

static void note_entry(Census *census, const JsonValue *entry)
{
    View type = json_member_text(entry, "type"), hash = json_member_text(entry, "hash");
    View sandbox = json_member_text(entry, "sandbox");
    if (!store_is_sandbox_id(sandbox) || hash.length != sizeof(Hash))
        return;
    Anchor anchor = {.seq = json_member_number(entry, "records")};
    memcpy(anchor.hash.digits, hash.data, hash.length);
    Expected *expected = expected_of(census, sandbox);
    snprintf(expected->time, sizeof expected->time, "%.*s",
             VIEW_ARGS(json_member_text(entry, "time")));
    if (view_equals(type, VIEW(LEDGER_START))) {
        expected->start = anchor;
    } else if (view_equals(type, VIEW(LEDGER_END))) {
        expected->end = anchor;
    } else if (view_equals(type, VIEW(LEDGER_PRUNE))) {
        expected->pruned = anchor;
    } else if (view_equals(type, VIEW(LEDGER_REMOVE))) {
        expected->is_removed = true;
        expected->had_fault = json_member(entry, "fault") != NULL;
    }
}

/* A signed entry counts even in the wrong place. */
static bool check_entry(Census *census, const Key *key, View line, const Hash *last, Error *fault)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *entry = json_read(&tree, line, fault);
    if (!entry)
        return fail(fault, "not JSON");
    if (json_member_number(entry, "v") > STORE_FORMAT)
        return fail(fault, "not of format %d: edited, or from a later weir", STORE_FORMAT);
    if (key && !key_signed_line(key, line))
        return verify_key_is_known(entry, key, fault) && fail(fault, "edited: bad signature");
    note_entry(census, entry);
    return view_equals(json_member_text(entry, "prev"), hash_view(last)) ||
           fail(fault,
                "it does not follow the entry before it: entries were removed, added or moved");
}

/* Reads on past the first fault, so that the logs of the other entries can still be judged. */
static void read_ledger(Census *census, const Key *key, Reader *ledger, Finding *finding)
{
    Hash last = hash_origin();
    View line;
    Error error;
    ReadStatus status;
    while ((status = reader_next(ledger, &line, &error)) == READ_LINE) {
        if (!check_entry(census, key, line, &last, &error) && finding->kind == FINDING_INTACT)
            found(finding, FINDING_DAMAGED, ledger->number, "%s", error.message);
        last = hash_of(line);
    }
    if (finding->kind != FINDING_INTACT)
        return;
    if (status == READ_FAILED)
        found(finding, FINDING_DAMAGED, 0, "%s", error.message);
    else if (status == READ_TORN)
        found(finding, FINDING_CUT, ledger->number,
              "the last entry is torn, as by a full disk or a kill; the next run drops it");
}

/*
 * No log begins or ends while the ledger is locked. So its size, the list of logs and which of
 * them are being written are all taken under the lock, and describe one moment.
 */
bool census_take(Census *census, const char *state, const Key *key, Finding *finding, Error *error)
{
    AUTO_READER Reader lock, ledger = {.fd = -1};
    bool opened = reader_open(&lock, finding->path, error) &&
                  (TEMP_FAILURE_RETRY(flock(lock.fd, LOCK_SH)) == 0 ||
                   fail_errno(error, "cannot lock %s", finding->path)) &&
                  reader_open(&ledger, finding->path, error);
    if (!opened && errno != ENOENT)
        return false;
    AUTO_SANDBOXES Sandboxes logs = {0};
    if (!store_list(state, &logs, error))
        return false;
    AUTO_FREE bool *running = allocate(logs.count + 1, sizeof *running);
    for (size_t i = 0; i < logs.count; i++) {
        AUTO_FREE char *path = store_log_path(state, logs.ids[i]);
        running[i] = store_is_being_written(path);
    }
    reader_close(&lock);

    if (opened)
        read_ledger(census, key, &ledger, finding);
    else if (logs.count > 0)
        found(finding, FINDING_DAMAGED, 0, "deleted: there are logs, but no ledger");
    for (size_t i = 0; i < logs.count; i++)
        expected_of(census, view_of(logs.ids[i]))->running = running[i];
    return true;
}
