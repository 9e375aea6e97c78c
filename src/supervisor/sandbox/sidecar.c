/* The supervisor's side of proxy/protocol.h. The sidecar is not trusted. */
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/protocol.h"
#include "proxy/tallies.h"
#include "supervisor/sandbox/parts.h"
#include "supervisor/snapshots.h"
#include "supervisor/snapshots/budgets.h"

#define ANSWER_TIME (30 * SECOND)
#define LAST_RECORDS_TIME (5 * SECOND)

/* A sidecar that leaves this much of our answers unread is not working. */
#define LONGEST_BACKLOG (64 * MIB)

static void hear_complaints(Sandbox *sandbox, Buffer *out)
{
    sidecar_process_complaints(&sandbox->sidecar, out);
    redactor_cover(sandbox->redactor, buffer_data(out), buffer_length(out));
}

static void take_records(Sandbox *sandbox, Cursor *payload)
{
    bool awaited = cursor_u8(payload);
    uint64_t first = log_next_seq(sandbox->log);
    if (sandbox_append(sandbox, payload->rest, AUTHOR_SIDECAR) && awaited &&
        !sandbox->failure_cause) {
        /* A request waits for this answer before it looks at a file's secret. */
        secrets_catch_up(sandbox->secrets);
        wire_u64(channel_begin(sandbox->channel, TO_SIDECAR_RECORDED), first);
        channel_send(sandbox->channel);
    }
}

static void finish_oldest_flush(Sandbox *sandbox)
{
    Flush flush = sandbox->flushes[0];
    memmove(sandbox->flushes, sandbox->flushes + 1, --sandbox->flush_count * sizeof flush);
    if (!sandbox->ending)
        flush.done(flush.context);
}

static void finish_flushes(UNUSED int fd, UNUSED short what, void *context)
{
    Sandbox *sandbox = context;
    while (sandbox->flush_count > 0)
        finish_oldest_flush(sandbox);
}

static void ask_to_flush(Sandbox *sandbox, Flush flush)
{
    *APPEND(sandbox->flushes, sandbox->flush_count) = flush;
    if (sandbox->channel) {
        wire_u8(channel_begin(sandbox->channel, TO_SIDECAR_FLUSH), flush.wants_names);
        channel_send(sandbox->channel);
    } else if (sandbox->flush_report) {
        event_active(sandbox->flush_report, EV_TIMEOUT, 0);
    }
}

void sandbox_flush(Sandbox *sandbox, void (*done)(void *context), void *context)
{
    ask_to_flush(sandbox, (Flush){.done = done, .context = context});
}

static bool take_flush(Sandbox *sandbox, View names, Error *error)
{
    if (sandbox->flushes[0].wants_names && !identity_set_names(&sandbox->identity, names, error))
        return false;
    finish_oldest_flush(sandbox);
    return true;
}

void sandbox_drop_sidecar(Sandbox *sandbox)
{
    if (sandbox->secrets)
        secrets_serve(sandbox->secrets, NULL);
    dials_free(sandbox->dials);
    sandbox->dials = NULL;
    channel_free(sandbox->channel);
    sandbox->channel = NULL;
    sidecar_process_kill(&sandbox->sidecar);
    if (sandbox->flush_report)
        event_active(sandbox->flush_report, EV_TIMEOUT, 0);
}

static bool on_sidecar_frame(void *context, Frame *frame, Error *error)
{
    Sandbox *sandbox = context;
    if (sandbox->sidecar_is_ready && channel_backlog(sandbox->channel) > LONGEST_BACKLOG)
        return fail(error, "it does not read its messages");
    switch ((ToSupervisor)frame->type) {
    case TO_SUPERVISOR_READY:
        sandbox->sidecar_is_ready = true;
        sandbox->guest_is_ready |= !sandbox->commands;
        if (!sandbox->ending)
            sandbox_report_if_ready(sandbox);
        return true;
    case TO_SUPERVISOR_RECORDS:
        take_records(sandbox, &frame->payload);
        return true;
    case TO_SUPERVISOR_DIAL:
        return !sandbox->dials || dials_request(sandbox->dials, &frame->payload, error);
    case TO_SUPERVISOR_DOUBT:
        return secrets_doubt(sandbox->secrets, cursor_u32(&frame->payload)) ||
               fail(error, "it asked for a secret that there is not");
    case TO_SUPERVISOR_FLUSHED:
        if (sandbox->flush_count == 0)
            break;
        return take_flush(sandbox, frame->payload.rest, error);
    case TO_SUPERVISOR_SWAPPED:
        if (!sandbox->change)
            break;
        sandbox_complete_change(sandbox);
        return true;
    case TO_SUPERVISOR_STOPPED:
        if (!sandbox->ending)
            break;
        sandbox_drop_sidecar(sandbox);
        return true;
    }
    return fail(error, "it sent an unknown message");
}

static void on_sidecar_close(void *context, const Error *problem)
{
    Sandbox *sandbox = context;
    AUTO_BUFFER Buffer cause = {0};
    if (problem)
        buffer_add(&cause, view_of(problem->message));
    else
        hear_complaints(sandbox, &cause);
    Error error;
    fail(&error, "the sidecar ended: %s",
         buffer_length(&cause) ? buffer_string(&cause) : "it was killed");
    if (buffer_length(&cause) >= sizeof error.message)
        sandbox->shown.spec.warn(buffer_string(&cause));
    sandbox_fail(sandbox, "sidecar_failed", &error);
    sandbox_drop_sidecar(sandbox);
}

static const ChannelHandler SIDECAR_HANDLER = {on_sidecar_frame, on_sidecar_close,
                                               .frame_limit = 64 * MIB};

void sandbox_send_advisories(Sandbox *sandbox)
{
    if (!sandbox->channel || sandbox->advisory_index < 0)
        return;
    wire_u64(channel_begin(sandbox->channel, TO_SIDECAR_ADVISORIES),
             (uint64_t)lseek(sandbox->advisory_index, 0, SEEK_END));
    channel_send_with_fd(sandbox->channel, fd_take(&sandbox->advisory_index));
}

bool sandbox_share_budgets(Sandbox *sandbox, const char *inherited, Error *error)
{
    char *path = budgets_link(sandbox->shown.spec.state, sandbox->id, inherited, error);
    int fd = path ? tallies_open(path, error) : -1;
    if (fd < 0) {
        if (path)
            unlink(path);
        free(path);
        return false;
    }
    sandbox->budgets = path;
    channel_begin(sandbox->channel, TO_SIDECAR_TALLIES);
    channel_send_with_fd(sandbox->channel, fd);
    return true;
}

static bool send_inheritance(Sandbox *sandbox, const Snapshot *snapshot, Error *error)
{
    if (!sandbox_share_budgets(sandbox, snapshot->budgets, error))
        return false;
    Buffer *frame = channel_begin(sandbox->channel, TO_SIDECAR_INHERIT);
    wire_u64(frame, (uint64_t)sandbox->identity.began);
    wire_text(frame, buffer_view(&sandbox->identity.names));
    channel_send(sandbox->channel);
    return true;
}

static void add_placeholders(Buffer *frame, const Secrets *secrets)
{
    for (size_t i = 0; secrets_placeholder(secrets, i); i++)
        wire_text(frame, view_of(secrets_placeholder(secrets, i)));
}

void sandbox_let_sidecar_listen(Sandbox *sandbox)
{
    sidecar_process_send_gateway(&sandbox->sidecar, &sandbox->gateway);
    sandbox->flush_report = allocated(evtimer_new(sandbox->base, finish_flushes, sandbox));
    sandbox->channel =
        channel_new(sandbox->base, fd_take(&sandbox->sidecar.channel), &SIDECAR_HANDLER, sandbox);
    wire_u64(channel_begin(sandbox->channel, TO_SIDECAR_LISTEN),
             sandbox->has_capture ? sandbox->limits.log : 0);
    channel_send(sandbox->channel);
}

bool sandbox_configure_sidecar(Sandbox *sandbox, const Snapshot *snapshot, Error *error)
{
    if (snapshot && !send_inheritance(sandbox, snapshot, error))
        return false;

    Buffer *frame = channel_begin(sandbox->channel, TO_SIDECAR_CONFIGURE);
    wire_text(frame, policy_resolved_text(sandbox->policy));
    wire_text(frame, buffer_view(&sandbox->identity.authority));
    add_placeholders(frame, sandbox->secrets);
    channel_send(sandbox->channel);
    sandbox_send_advisories(sandbox);
    return true;
}

void sandbox_serve_sidecar(Sandbox *sandbox)
{
    secrets_serve(sandbox->secrets, sandbox->channel);
    sandbox->dials = dials_new(&(DialsSpec){sandbox->base, sandbox->policy,
                                            secrets_parent_login(sandbox->secrets),
                                            sandbox->channel, sandbox_record_for, sandbox});
}

void sandbox_send_policy(Sandbox *sandbox, const Policy *policy, const Secrets *secrets,
                         int advisories)
{
    Buffer *frame = channel_begin(sandbox->channel, TO_SIDECAR_POLICY);
    wire_text(frame, policy_resolved_text(policy));
    wire_u64(frame, advisories >= 0 ? (uint64_t)lseek(advisories, 0, SEEK_END) : 0);
    add_placeholders(frame, secrets);
    if (advisories >= 0)
        channel_send_with_fd(sandbox->channel, advisories);
    else
        channel_send(sandbox->channel);
}

static void on_sidecar_late(UNUSED int fd, UNUSED short what, void *context)
{
    Sandbox *sandbox = context;
    on_sidecar_close(sandbox, sandbox->ending ? &(Error){"it did not stop when it was asked to"}
                                              : &(Error){"it did not answer"});
}

void sandbox_expect_sidecar_end(Sandbox *sandbox)
{
    sandbox->sidecar_end = sandbox_add_event(sandbox, -1, 0, on_sidecar_late, LAST_RECORDS_TIME);
}

bool sandbox_await_sidecar(Sandbox *sandbox, const bool *is_awaited, Error *error)
{
    struct event *deadline = sandbox_add_event(sandbox, -1, 0, on_sidecar_late, ANSWER_TIME);
    bool is_well = sandbox_await(sandbox, is_awaited, error);
    event_free(deadline);
    return is_well;
}

static void on_caught_up(void *context)
{
    Sandbox *sandbox = context;
    sandbox->awaits_flush = false;
}

bool sandbox_catch_up(Sandbox *sandbox, bool wants_names, Error *error)
{
    sandbox->awaits_flush = true;
    ask_to_flush(sandbox, (Flush){on_caught_up, sandbox, wants_names});
    return sandbox_await_sidecar(sandbox, &sandbox->awaits_flush, error);
}

void sandbox_collect_last_records(Sandbox *sandbox)
{
    if (!sandbox->channel)
        return;
    channel_begin(sandbox->channel, TO_SIDECAR_STOP);
    channel_send(sandbox->channel);
    struct event *deadline = sandbox_add_event(sandbox, -1, 0, on_sidecar_late, LAST_RECORDS_TIME);
    while (sandbox->channel)
        event_base_loop(sandbox->base, EVLOOP_ONCE);
    event_free(deadline);

    AUTO_BUFFER Buffer complaints = {0};
    hear_complaints(sandbox, &complaints);
    if (buffer_length(&complaints) > 0)
        sandbox->shown.spec.warn(buffer_string(&complaints));
}
