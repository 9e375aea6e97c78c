/*
 * Three steps: choose, enter every choice in the ledger and sync it, and only then remove. Each
 * file that a kill leaves behind is thus one that may be gone, and the next prune takes it.
 */
#include "audit/prune/prune.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/otlp/backlog.h"
#include "audit/prune/holding.h"
#include "audit/verify/census.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/ledger.h"
#include "trace/store.h"

typedef struct Candidate {
    const Expected *expected;
    Holding holding;
    struct Candidate *parent;
    size_t heirs; /* forks that keep a log, and snapshots */

    /* Counts of its oldest parts: that the ledger has already, that a rule reaches, that go. */
    size_t entered, wanted, taken;
    const char *spared;

    bool is_examined;
    char *fault;      /* why it does not verify, or NULL */
    bool is_cut;      /* and that is all */
    uint64_t records; /* the last `seq` that verified */
    uint64_t sent;    /* the last that every collector has */
} Candidate;

typedef struct {
    const PruneSpec *spec;
    Census census;
    Candidate *candidates;
    size_t count;
    Table by_id;
    uint64_t size; /* of what stays */
} Plan;

static void plan_free(Plan *plan)
{
    for (Candidate *each = plan->candidates; each < plan->candidates + plan->count; each++) {
        holding_free(&each->holding);
        free(each->fault);
    }
    free(plan->candidates);
    table_free(&plan->by_id);
    census_free(&plan->census);
}

static bool is_in_question(const Plan *plan, const Candidate *log)
{
    return !plan->spec->sandbox || strcmp(plan->spec->sandbox, log->expected->sandbox) == 0;
}

static size_t count_entered(const Candidate *log)
{
    const Holding *holding = &log->holding;
    if (log->expected->is_removed)
        return holding->count;
    size_t count = 0;
    while (count + 1 < holding->count &&
           holding->parts[count + 1].first <= log->expected->pruned.seq + 1)
        count++;
    return count;
}

static void count_heirs(Plan *plan)
{
    for (Candidate *log = plan->candidates; log < plan->candidates + plan->count; log++) {
        if (!log->expected->is_removed)
            log->parent = table_get(&plan->by_id, view_of(log->holding.parent));
        if (log->parent)
            log->parent->heirs++;
    }
    for (const char *const *id = plan->spec->snapshot_parents; id && *id; id++) {
        Candidate *parent = table_get(&plan->by_id, view_of(*id));
        if (parent)
            parent->heirs++;
    }
}

static bool survey(Plan *plan, Error *error)
{
    const PruneSpec *spec = plan->spec;
    AUTO_FREE char *path = store_ledger_path(spec->state);
    Finding ledger = {.path = path};
    if (!census_take(&plan->census, spec->state, spec->key, &ledger, error))
        return false;
    if (ledger.kind == FINDING_DAMAGED && !spec->force)
        return fail(error, "%s:%" PRIu64 ": %s; nothing is pruned without --force", path,
                    ledger.line, ledger.cause);
    if (spec->sandbox && !table_get(&plan->census.by_id, view_of(spec->sandbox)))
        return fail(error, "%s knows no sandbox %s", spec->state, spec->sandbox);

    plan->candidates = allocate(plan->census.count + 1, sizeof(Candidate));
    for (size_t i = 0; i < plan->census.count; i++) {
        Candidate *log = &plan->candidates[plan->count++];
        log->expected = plan->census.in_order[i];
        if (!holding_read(&log->holding, spec->state, log->expected, error))
            return false;
        log->entered = log->wanted = log->taken = count_entered(log);
        table_put(&plan->by_id, view_of(log->expected->sandbox), log);
        if (is_in_question(plan, log))
            plan->size += holding_size(&log->holding, log->holding.count) -
                          holding_size(&log->holding, log->taken);
    }
    count_heirs(plan);
    return true;
}

static void examine(const PruneSpec *spec, Candidate *log)
{
    if (log->is_examined)
        return;
    log->is_examined = true;
    Finding finding = verify_log(log->holding.path, log->expected, spec->key);
    if (finding_is_fault(&finding))
        log->fault = string_format("%s: %s", finding_label(&finding), finding.cause);
    log->is_cut = finding.kind == FINDING_CUT;
    log->records = MAX(finding.tail.records, log->expected->end.seq);
    log->sent = backlog_sent_to_all(spec->state, log->expected->sandbox);
}

/* Why the oldest part that is left must stay, or NULL. */
static const char *obstacle(const PruneSpec *spec, const Candidate *log)
{
    bool is_last = log->taken + 1 == log->holding.count;
    uint64_t end = is_last ? log->records : log->holding.parts[log->taken + 1].first - 1;
    if (log->expected->running && (is_last || log->fault || end >= log->records))
        return "it is being written";
    /* What is left of a log with a fault could not be told from what was there. */
    if (log->fault && (!spec->force || log->wanted < log->holding.count))
        return log->fault;
    if (spec->force)
        return NULL;
    if (end > log->sent)
        return "a collector has not been sent all of it";
    return log->heirs > 0 ? "a fork or a snapshot of it remains, whose SBOM needs it" : NULL;
}

/* Takes what is wanted and may go. When the last heir of a log goes, that one is tried again. */
static void settle(Plan *plan, Candidate *log)
{
    for (; log && log->taken < log->wanted; log = log->parent) {
        examine(plan->spec, log);
        const Holding *holding = &log->holding;
        while (log->taken < log->wanted && !(log->spared = obstacle(plan->spec, log))) {
            plan->size -= holding->parts[log->taken].size;
            plan->size += log->taken == 0 ? holding->opening : 0;
            plan->size -= ++log->taken == holding->count ? holding->opening : 0;
        }
        if (log->taken < holding->count || !log->parent || --log->parent->heirs > 0)
            return;
    }
}

typedef struct {
    Candidate *log;
    const Part *part;
} Piece;

static int compare_ages(const void *left, const void *right)
{
    const Piece *a = left, *b = right;
    int order = strcmp(a->part->time, b->part->time);
    if (order == 0 && a->log != b->log)
        return a->log < b->log ? -1 : 1;
    return order ? order : (a->part > b->part) - (a->part < b->part);
}

static void choose(Plan *plan)
{
    const PruneSpec *spec = plan->spec;
    AUTO_FREE Piece *pieces = NULL;
    size_t count = 0;
    for (Candidate *log = plan->candidates; log < plan->candidates + plan->count; log++)
        for (size_t i = log->taken; i < log->holding.count && is_in_question(plan, log); i++)
            *APPEND(pieces, count) = (Piece){log, &log->holding.parts[i]};
    if (count > 0)
        qsort(pieces, count, sizeof *pieces, compare_ages);

    TimeText cutoff;
    timestamp_format_text(cutoff, MAX(clock_wall() - spec->older_than, 0));
    for (size_t i = 0; i < count; i++) {
        bool is_old = spec->by_age && strcmp(pieces[i].part->time, cutoff) <= 0;
        bool is_excess = spec->by_size && plan->size > spec->max_size;
        if (!is_old && !is_excess && (spec->by_age || spec->by_size))
            return;
        pieces[i].log->wanted++;
        settle(plan, pieces[i].log);
    }
}

static LedgerEntry entry_for(const Candidate *log)
{
    const Part *last = &log->holding.parts[log->taken - 1];
    const char *sandbox = log->expected->sandbox;
    if (log->taken < log->holding.count)
        return (LedgerEntry){LEDGER_PRUNE, sandbox, last[1].first - 1, last->hash, NULL};
    if (!log->fault)
        return (LedgerEntry){LEDGER_REMOVE, sandbox, log->records, last->hash, NULL};
    return (LedgerEntry){LEDGER_REMOVE, sandbox, 0, hash_origin(), log->is_cut ? "cut" : "damaged"};
}

/* The lock is taken for each entry, so that sandboxes can start and end in between. */
static bool enter(const Plan *plan, Error *error)
{
    AUTO_FREE char *path = store_ledger_path(plan->spec->state);
    for (const Candidate *log = plan->candidates; log < plan->candidates + plan->count; log++) {
        if (log->taken == log->entered)
            continue;
        LedgerEntry entry = entry_for(log);
        AUTO_CLOSE int ledger = ledger_lock(path, error);
        if (ledger < 0 || !ledger_append(ledger, plan->spec->key, &entry, error))
            return fail_while(error, "nothing was removed: %s", path);
    }
    AUTO_CLOSE int ledger = open(path, O_RDONLY | O_CLOEXEC);
    return plan->count == 0 || (ledger >= 0 && fdatasync(ledger) == 0) ||
           fail_errno(error, "nothing was removed: cannot sync %s", path);
}

static bool carry_out(const PruneSpec *spec, const Candidate *log, Pruning *pruning, Error *error)
{
    const Holding *holding = &log->holding;
    *pruning = (Pruning){log->expected->sandbox, .bytes = holding_size(holding, log->taken),
                         .spared = log->spared, .has_fault = log->fault != NULL};
    bool is_whole = log->taken == holding->count;
    if (log->taken == log->entered && !(is_whole ? holding->exists : pruning->bytes > 0))
        return true;
    pruning->is_whole = is_whole;
    pruning->through = is_whole ? 0 : holding->parts[log->taken].first - 1;
    if (spec->dry_run)
        return true;
    if (is_whole)
        backlog_forget(spec->state, pruning->sandbox);
    return holding_remove(holding, log->taken, error);
}

bool prune(const PruneSpec *spec, OnPruning *on_pruning, void *context, uint64_t *remaining,
           Error *error)
{
    UNUSED AUTO_CLOSE int lock = store_lock_logs(spec->state, spec->dry_run ? LOCK_SH : LOCK_EX);
    __attribute__((cleanup(plan_free))) Plan plan = {.spec = spec};
    if (!survey(&plan, error))
        return false;
    choose(&plan);
    if (!spec->dry_run && !enter(&plan, error))
        return false;
    for (const Candidate *log = plan.candidates; log < plan.candidates + plan.count; log++) {
        Pruning pruning = {0};
        if (is_in_question(&plan, log) && !carry_out(spec, log, &pruning, error))
            return false;
        if (pruning.is_whole || pruning.through || pruning.spared)
            on_pruning(context, &pruning);
    }
    *remaining = plan.size;
    return true;
}
