/* Walks the logs, checks that each is whole, and hands its records to judge.c. */
#include "audit/replay/replay.h"

#include <inttypes.h>

#include "audit/query/query.h"
#include "audit/replay/judge.h"
#include "base/memory.h"
#include "trace/hash.h"
#include "trace/store.h"

typedef struct {
    const ReplaySpec *spec;
    Changes *changes;
    Retrial retrial;
    Policy *restored; /* kept from log to log, since most have the same */
    Buffer restored_text;

    /* Of the present log. */
    Buffer sandbox;
    uint64_t records;
    Hash last;
    bool has_ended, is_troubled;
} Replay;

static void report(Replay *replay, const char *message)
{
    if (replay->is_troubled)
        return;
    replay->is_troubled = true;
    replay->changes->troubled_logs++;
    replay->spec->on_trouble(message);
}

static void report_at_record(Replay *replay, const char *problem)
{
    AUTO_FREE char *path = store_log_path(replay->spec->state, buffer_string(&replay->sandbox));
    AUTO_FREE char *message = string_format("%s:%" PRIu64 ": %s", path, replay->records, problem);
    report(replay, message);
}

static void report_gap(Replay *replay, uint64_t last)
{
    if (replay->is_troubled)
        return;
    AUTO_FREE char *path = store_log_path(replay->spec->state, buffer_string(&replay->sandbox));
    AUTO_FREE char *message =
        string_format("%s: records %" PRIu64 " to %" PRIu64 " are gone, and cannot be replayed; "
                      "`weir log verify` says whether they were pruned",
                      path, replay->records, last);
    report(replay, message);
}

static void take_policy(Replay *replay, View text)
{
    Retrial *retrial = &replay->retrial;
    if (view_equals(text, policy_resolved_text(retrial->policy))) {
        retrial->former = retrial->policy;
        return;
    }
    if (!view_equals(text, buffer_view(&replay->restored_text))) {
        policy_free(replay->restored);
        replay->restored = policy_restore(text, &(Error){0});
        buffer_truncate(&replay->restored_text, 0);
        buffer_add(&replay->restored_text, text);
    }
    retrial->former = replay->restored;
}

static void on_record(void *context, const Match *match)
{
    Replay *replay = context;
    if (replay->records++ == 0) {
        View sandbox = match_text(match, "sandbox");
        buffer_add(&replay->sandbox, store_is_sandbox_id(sandbox) ? sandbox : VIEW("?"));
        replay->last = hash_origin();
    }
    if (match->seq > replay->records)
        report_gap(replay, match->seq - 1);
    if (!view_equals(match_text(match, "prev"), hash_view(&replay->last)))
        report_at_record(replay, "the log is damaged here; `weir log verify` says how");
    replay->last = hash_of(match->line);
    replay->has_ended |= match->type == RECORD_SANDBOX_END;
    if (match->type == RECORD_POLICY)
        take_policy(replay, match_text(match, "text"));
    else
        retrial_take(&replay->retrial, match);
}

static void on_trouble(void *context, UNUSED bool torn, const Error *trouble)
{
    report(context, trouble->message);
}

static void after_log(void *context, const char *path, bool is_live)
{
    Replay *replay = context;
    if (!replay->has_ended && !is_live) {
        AUTO_FREE char *message = string_format("%s: the log is cut short", path);
        report(replay, message);
    }
    replay->changes->logs++;
    retrial_end_log(&replay->retrial);
    buffer_truncate(&replay->sandbox, 0);
    replay->records = 0;
    replay->has_ended = replay->is_troubled = false;
}

bool replay_run(const ReplaySpec *spec, Changes *changes, Error *error)
{
    static const QueryHandler HANDLER = {
        .on_match = on_record, .on_trouble = on_trouble, .after_log = after_log};
    Replay replay = {
        .spec = spec,
        .changes = changes,
        .retrial = {.policy = spec->policy, .advisories = spec->advisories, .changes = changes},
    };
    bool has_read = query_run(ONE_FOLDER(spec->state), &(Filter){.sandbox = spec->sandbox},
                              &HANDLER, &replay, error);
    past_free(&replay.retrial.past);
    policy_free(replay.restored);
    buffer_free(&replay.restored_text);
    buffer_free(&replay.sandbox);
    return has_read && (changes->logs > 0 || fail(error, "%s holds no logs", spec->state));
}
