/* Pausing a sandbox, and taking snapshots of it. */
#include "supervisor/sandbox/parts.h"
#include "supervisor/snapshots.h"
#include "supervisor/timer.h"

/* For an agent to finish what it is saying. After it, the pause goes ahead anyway. */
#define SUSPEND_TIME (10 * SECOND)
#define RETRYING_TIME (5 * SECOND)
#define BETWEEN_TRIES (100 * MILLISECOND)

static void suspend_commands(Sandbox *sandbox)
{
    struct event *deadline = timer_new_deadline(sandbox->base, SUSPEND_TIME);
    commands_suspend(sandbox->commands);
    while (!commands_is_suspended(sandbox->commands) && !sandbox->failure_cause &&
           evtimer_pending(deadline, NULL))
        event_base_loop(sandbox->base, EVLOOP_ONCE);
    sandbox->is_at_rest = commands_is_suspended(sandbox->commands);
    event_free(deadline);
}

static void let_guest_run(Sandbox *sandbox)
{
    struct event *deadline = timer_new_deadline(sandbox->base, BETWEEN_TRIES);
    while (!sandbox->failure_cause && evtimer_pending(deadline, NULL))
        event_base_loop(sandbox->base, EVLOOP_ONCE);
    event_free(deadline);
}

/*
 * A paused guest cannot be asked anything, so each pause leaves it fit to be saved. A guest may be
 * caught in a wait in which it cannot be stopped, and that only its agent can end.
 */
static bool stop_machine(Sandbox *sandbox, Error *error)
{
    sandbox->state = SANDBOX_BUSY;
    for (Microseconds end = clock_steady() + RETRYING_TIME;; let_guest_run(sandbox)) {
        suspend_commands(sandbox);
        if (!sandbox_is_well(sandbox, error))
            return false;
        if (sandbox->isolation->pause(sandbox->machine, error))
            return true;
        commands_resume(sandbox->commands);
        if (!sandbox->isolation->pause_can_miss || clock_steady() > end)
            break;
    }
    sandbox->state = SANDBOX_RUNNING;
    return false;
}

static bool restart_machine(Sandbox *sandbox, Error *error)
{
    if (!sandbox_is_well(sandbox, error))
        return false;
    if (!sandbox->isolation->resume(sandbox->machine, error)) {
        sandbox_fail(sandbox, "machine_failed", error);
        return false;
    }
    commands_resume(sandbox->commands);
    sandbox->setup_is_behind = false;
    sandbox->state = SANDBOX_RUNNING;
    return true;
}

static bool record_event(Sandbox *sandbox, RecordType type, Error *error)
{
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, type);
    record_end(&record);
    sandbox_record(sandbox, buffer_view(&batch));
    return sandbox_is_well(sandbox, error);
}

bool sandbox_pause(Sandbox *sandbox, Error *error)
{
    if (sandbox->state == SANDBOX_PAUSED)
        return true;
    if (!stop_machine(sandbox, error))
        return false;
    sandbox->state = SANDBOX_PAUSED;
    return sandbox_catch_up(sandbox, false, error) &&
           record_event(sandbox, RECORD_SANDBOX_PAUSE, error);
}

bool sandbox_resume(Sandbox *sandbox, Error *error)
{
    return sandbox->state == SANDBOX_RUNNING ||
           (record_event(sandbox, RECORD_SANDBOX_RESUME, error) && restart_machine(sandbox, error));
}

bool sandbox_saves_memory(const Sandbox *sandbox)
{
    return sandbox->isolation->saves_memory;
}

static bool holds_secret(const Sandbox *sandbox, View text)
{
    AUTO_WIPE Buffer copy = {0};
    buffer_add(&copy, text);
    return redactor_cover(sandbox->redactor, buffer_data(&copy), buffer_length(&copy));
}

static bool check_shares(const MachineSpec *machine, Error *error)
{
    if (machine->workspace.source && machine->workspace.mode != SHARE_COPY)
        return fail(error,
                    "its workspace is shared with the host, and only a private one can be saved; "
                    "create the sandbox with %s:copy",
                    machine->workspace.source);
    for (size_t i = 0; i < machine->mount_count; i++)
        if (machine->mounts[i].mode == SHARE_WRITABLE)
            return fail(error,
                        "its forks would all write to %s; mount that read-only, or copy it in",
                        machine->mounts[i].source);
    return true;
}

bool sandbox_can_save(Sandbox *sandbox, const SaveSpec *spec, Error *error)
{
    if (sandbox->exposed)
        return fail(error,
                    "a snapshot holds no secret, and the guest was given that of the credential "
                    "%s, which has or had `expose`",
                    sandbox->exposed);
    if (holds_secret(sandbox, spec->options) || holds_secret(sandbox, spec->labels))
        return fail(error, "a snapshot holds no secret, and a variable or a label has one of the "
                           "policy's in it");
    return check_shares(&sandbox->shown.spec, error) &&
           sandbox->isolation->can_save(sandbox->machine, error);
}

/* The record that a fork's log names as its parent's last. */
typedef struct {
    uint64_t seq;
    Hash hash;
} Mark;

/* The guest stands still, so the files, the names and the log all show one moment. */
static bool capture(Sandbox *sandbox, const Draft *draft, Microseconds began, Mark *mark,
                    Error *error)
{
    if (sandbox->isolation->saves_memory && !sandbox->is_at_rest)
        return fail(error, "the guest's agent did not come to rest, so no fork could take it over");
    if (!(sandbox->budgets || sandbox_share_budgets(sandbox, NULL, error)) ||
        !sandbox->isolation->save(sandbox->machine, draft->machine, error) ||
        !sandbox_catch_up(sandbox, true, error))
        return false;
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_SNAPSHOT);
    record_text(&record, FIELD_SNAPSHOT, view_of(draft->id));
    record_text(&record, FIELD_CAUSE, view_of(draft->is_passing ? "fork" : "requested"));
    record_number(&record, FIELD_DURATION_US, (uint64_t)(clock_steady() - began));
    record_end(&record);
    sandbox_record(sandbox, buffer_view(&batch));
    *mark = (Mark){log_next_seq(sandbox->log) - 1, log_last_hash(sandbox->log)};
    return sandbox_is_well(sandbox, error);
}

static bool capture_at_rest(Sandbox *sandbox, const Draft *draft, Mark *mark, Error *error)
{
    Microseconds began = clock_steady();
    if (sandbox->state == SANDBOX_PAUSED)
        return sandbox_is_well(sandbox, error) && capture(sandbox, draft, began, mark, error);
    if (!stop_machine(sandbox, error))
        return false;
    bool is_captured = capture(sandbox, draft, began, mark, error);
    return restart_machine(sandbox, error) && is_captured;
}

static Snapshot *publish(Sandbox *sandbox, Draft *draft, const SaveSpec *spec, const Mark *mark,
                         Error *error)
{
    /* No fork may name a record that a crash could take back. */
    sandbox_seal(sandbox);
    if (!sandbox_is_well(sandbox, error))
        return NULL;
    AUTO_WIPE Buffer identity = {0};
    Json json = json_onto(&identity);
    identity_write(&sandbox->identity, &json);

    SnapshotFacts facts = {
        .parent = sandbox->id,
        .parent_seq = mark->seq,
        .parent_hash = hash_view(&mark->hash),
        .isolation = sandbox->isolation->name,
        .image = sandbox->shown.digest,
        .has_memory = sandbox->isolation->saves_memory,
        .is_set_up = sandbox->is_at_rest && !sandbox->setup_is_behind,
        .policy = policy_resolved_text(sandbox->policy),
        .options = spec->options,
        .labels = spec->labels,
        .identity = buffer_view(&identity),
        .hidden = (const char *const *)sandbox->shown.hidden.items,
        .budgets = sandbox->budgets,
    };
    return snapshot_commit(draft, &facts, error);
}

Snapshot *sandbox_save(Sandbox *sandbox, const SaveSpec *spec, Error *error)
{
    if (!sandbox_can_save(sandbox, spec, error))
        return NULL;
    Mark mark;
    Draft *draft = snapshot_begin(sandbox->shown.spec.state, spec->is_passing, error);
    Snapshot *snapshot = draft && capture_at_rest(sandbox, draft, &mark, error)
                             ? publish(sandbox, draft, spec, &mark, error)
                             : NULL;
    draft_free(draft);
    return snapshot;
}
