#include "supervisor/sandbox.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "supervisor/sandbox/bookends.h"
#include "supervisor/sandbox/parts.h"
#include "supervisor/snapshots.h"

struct event *sandbox_add_event(Sandbox *sandbox, int fd, short what, event_callback_fn callback,
                                Microseconds after)
{
    struct event *event = allocated(event_new(sandbox->base, fd, what, callback, sandbox));
    struct timeval delay = clock_timeval(after);
    event_add(event, after ? &delay : NULL);
    return event;
}

static void drop_event(struct event **event)
{
    if (*event)
        event_free(*event);
    *event = NULL;
}

bool sandbox_await(Sandbox *sandbox, const bool *is_awaited, Error *error)
{
    while (*is_awaited && !sandbox->failure_cause)
        event_base_loop(sandbox->base, EVLOOP_ONCE);
    return sandbox_is_well(sandbox, error);
}

void sandbox_report_if_ready(Sandbox *sandbox)
{
    if (sandbox->is_ready || !sandbox->guest_is_ready || sandbox->awaits_advisories ||
        sandbox->failure_cause || secrets_await_token(sandbox->secrets))
        return;
    sandbox->is_ready = true;
    sandbox->handler->on_ready(sandbox->context);
}

static void report_failure(UNUSED int fd, UNUSED short what, void *context)
{
    Sandbox *sandbox = context;
    if (!sandbox->ending)
        sandbox->handler->on_failed(sandbox->context, sandbox->failure_cause, &sandbox->failure);
}

static void on_lifetime_over(UNUSED int fd, UNUSED short what, void *sandbox)
{
    sandbox_fail(sandbox, "lifetime", &(Error){"the sandbox has reached limits.lifetime"});
}

void sandbox_time_lifetime(Sandbox *sandbox)
{
    Microseconds left = sandbox->started + sandbox->limits.lifetime - clock_steady();
    drop_event(&sandbox->lifetime);
    sandbox->lifetime = sandbox_add_event(sandbox, -1, 0, on_lifetime_over, MAX(left, 1));
}

static bool get_identity(Sandbox *sandbox, const Snapshot *snapshot, Error *error)
{
    Identity *identity = &sandbox->identity;
    if (!snapshot)
        return identity_create(identity, sandbox->id, secrets_seed(sandbox->secrets), error);
    return (identity_read(identity, snapshot->identity, error) &&
            (secrets_adopt_seed(sandbox->secrets, buffer_view(&identity->seed)) ||
             fail(error, "its placeholders' seed is damaged"))) ||
           fail_while(error, "cannot read the snapshot %s", snapshot->id);
}

/* Sets the sidecar and the guest up, once the sidecar has been told to listen. */
static bool brief(Sandbox *sandbox, const SandboxSpec *spec, Error *error)
{
    if (!get_identity(sandbox, spec->snapshot, error) ||
        !sandbox_configure_sidecar(sandbox, spec->snapshot, error))
        return false;
    sandbox_greet_guest(sandbox, spec);
    return true;
}

/* For a machine that makes the link itself, and whose guest may run at once. */
static bool start_in_turn(Sandbox *sandbox, const SandboxSpec *spec, Error *error)
{
    if (!gateway_add_rules(&sandbox->gateway, error) ||
        !sandbox_start_machine(sandbox, spec, NULL, NULL, error))
        return false;
    sandbox_let_sidecar_listen(sandbox);
    return brief(sandbox, spec, error);
}

typedef struct {
    Sandbox *sandbox;
    const SandboxSpec *spec;
    bool is_done;
    Error error;
} Meanwhile;

static void do_meanwhile(void *context)
{
    Meanwhile *work = context;
    work->is_done = gateway_add_rules(&work->sandbox->gateway, &work->error) &&
                    brief(work->sandbox, work->spec, &work->error);
}

/* For a machine whose link is there already. Its guest runs nothing before it has been greeted. */
static bool start_side_by_side(Sandbox *sandbox, const SandboxSpec *spec, Error *error)
{
    Meanwhile work = {.sandbox = sandbox, .spec = spec};
    sandbox_let_sidecar_listen(sandbox);
    return sandbox_start_machine(sandbox, spec, do_meanwhile, &work, error) &&
           (work.is_done || fail(error, "%s", work.error.message));
}

/* In the order that lets the most happen side by side: the guest can send nothing until the end. */
static bool start(Sandbox *sandbox, const SandboxSpec *spec, Error *error)
{
    if (!sandbox_start_advisories(sandbox, error) ||
        !sidecar_process_start(&sandbox->sidecar, spec->capture, error) ||
        !gateway_create(&sandbox->gateway, sandbox->isolation->make_link, error) ||
        !sandbox_get_secrets(sandbox, error) || !folder_make(spec->machine.state, 0700, error) ||
        !(sandbox->isolation->make_link ? start_side_by_side : start_in_turn)(sandbox, spec,
                                                                              error) ||
        !sandbox_open_log(sandbox, spec, error))
        return false;

    descriptors_raise_limit(); /* for dials. Only now, so that the guest has the caller's */
    sandbox_serve_sidecar(sandbox);
    sandbox_time_lifetime(sandbox);
    return true;
}

Sandbox *sandbox_start(struct event_base *base, const SandboxSpec *spec,
                       const SandboxHandler *handler, void *context, Error *error)
{
    Sandbox *sandbox = NEW(Sandbox);
    *sandbox = (Sandbox){
        .base = base,
        .handler = handler,
        .context = context,
        .id = spec->id ? string_copy(view_of(spec->id)) : random_name("", 6),
        .started = clock_steady(),
        .policy = spec->policy,
        .limits = spec->limits,
        .asked = limits_asked_for(&spec->limits, spec->policy),
        .redactor = redactor_new(),
        .advisory_index = -1,
        .surveyor = -1,
        .has_capture = spec->capture >= 0,
        .gateway = NO_GATEWAY,
        .sidecar = NO_SIDECAR_PROCESS,
        .isolation = spec->isolation,
        .failure_report = allocated(evtimer_new(base, report_failure, sandbox)),
    };
    shown_copy(&sandbox->shown, spec);
    if (start(sandbox, spec, error))
        return sandbox;
    sandbox_redact(sandbox, error);
    sandbox_free(sandbox);
    return NULL;
}

const char *sandbox_id(const Sandbox *sandbox)
{
    return sandbox->id;
}

Commands *sandbox_commands(Sandbox *sandbox)
{
    return sandbox->commands;
}

const Limits *sandbox_limits(const Sandbox *sandbox)
{
    return &sandbox->limits;
}

SandboxState sandbox_state(const Sandbox *sandbox)
{
    return sandbox->state;
}

View sandbox_certificate(const Sandbox *sandbox)
{
    return buffer_view(&sandbox->identity.certificate);
}

const char *const *sandbox_placeholders(const Sandbox *sandbox)
{
    return secrets_environment(sandbox->secrets);
}

static void stop_guest(Sandbox *sandbox)
{
    sandbox->ending = true;
    drop_event(&sandbox->machine_exit);
    drop_event(&sandbox->sidecar_end);
    drop_event(&sandbox->seal_timer);
    drop_event(&sandbox->lifetime);
    drop_event(&sandbox->flush_report);
    advisory_job_free(sandbox->advisories);
    sandbox->advisories = NULL;
    if (sandbox->commands)
        commands_free(sandbox->commands);
    sandbox->commands = NULL;
    if (sandbox->machine)
        sandbox->isolation->stop(sandbox->machine);
    sandbox->machine = NULL;
    dials_free(sandbox->dials);
    sandbox->dials = NULL;
}

bool sandbox_end(Sandbox *sandbox, const char *cause, Error *error)
{
    bool failed_before = sandbox->failure_cause != NULL;
    stop_guest(sandbox);
    sandbox_collect_last_records(sandbox);

    bool failed = sandbox->failure_cause != NULL;
    AUTO_BUFFER Buffer closing = {0};
    record_closing(&closing, failed ? sandbox->failure_cause : cause,
                   failed ? sandbox->failure.message : NULL, clock_steady() - sandbox->started);
    return log_finish(sandbox->log, buffer_view(&closing), error) &&
           (failed == failed_before || fail(error, "%s", sandbox->failure.message));
}

void sandbox_free(Sandbox *sandbox)
{
    if (!sandbox)
        return;
    stop_guest(sandbox);
    sandbox_drop_sidecar(sandbox);
    sidecar_process_free(&sandbox->sidecar);
    gateway_close(&sandbox->gateway);
    log_free(sandbox->log);
    secrets_free(sandbox->secrets);
    fd_close(&sandbox->advisory_index);
    fd_close(&sandbox->surveyor);
    if (sandbox->budgets)
        unlink(sandbox->budgets);
    identity_free(&sandbox->identity);
    shown_free(&sandbox->shown);
    redactor_free(sandbox->redactor);
    event_free(sandbox->failure_report);
    free(sandbox->flushes);
    free(sandbox->budgets);
    free(sandbox->exposed);
    free(sandbox->id);
    free(sandbox);
}
