/* A sandbox's records, and its failure: what cannot be recorded must not go on. */
#include "supervisor/sandbox/bookends.h"
#include "supervisor/sandbox/parts.h"
#include "supervisor/timer.h"

#define SEAL_INTERVAL (5 * SECOND)

void sandbox_redact(const Sandbox *sandbox, Error *error)
{
    redactor_cover(sandbox->redactor, error->message, strlen(error->message));
}

void sandbox_fail(Sandbox *sandbox, const char *cause, const Error *error)
{
    if (sandbox->failure_cause)
        return;
    sandbox->failure_cause = cause;
    sandbox->failure = *error;
    sandbox_redact(sandbox, &sandbox->failure);
    event_active(sandbox->failure_report, EV_TIMEOUT, 0);
}

bool sandbox_is_well(const Sandbox *sandbox, Error *error)
{
    return !sandbox->failure_cause || fail(error, "%s", sandbox->failure.message);
}

/* Open tunnels and bodies wait for no record, so the sidecar has to go at once. */
static bool check_log(Sandbox *sandbox, bool written, const Error *error)
{
    if (!written) {
        sandbox_fail(sandbox, "log_failed", error);
        sidecar_process_kill(&sandbox->sidecar);
    }
    return written;
}

/* Each record starts the time, unless it is running, so an idle sandbox never wakes. */
bool sandbox_append(Sandbox *sandbox, View batch, Author author)
{
    Error error;
    if (sandbox->seal_timer && !evtimer_pending(sandbox->seal_timer, NULL))
        timer_set(sandbox->seal_timer, SEAL_INTERVAL);
    return check_log(sandbox, log_append(sandbox->log, batch, author, &error), &error);
}

bool sandbox_record(Sandbox *sandbox, View batch)
{
    return sandbox_append(sandbox, batch, AUTHOR_SUPERVISOR) && !sandbox->failure_cause;
}

bool sandbox_record_for(void *sandbox, View batch)
{
    return sandbox_record(sandbox, batch);
}

bool sandbox_seal(Sandbox *sandbox)
{
    Error error;
    return check_log(sandbox, log_seal(sandbox->log, &error), &error);
}

static void on_seal_due(UNUSED int fd, UNUSED short what, void *sandbox)
{
    sandbox_seal(sandbox);
}

bool sandbox_open_log(Sandbox *sandbox, const SandboxSpec *spec, Error *error)
{
    const SandboxHandler *handler = sandbox->handler;
    AUTO_BUFFER Buffer opening = {0};
    record_opening(&opening, spec, handler->warnings ? handler->warnings(sandbox->context) : NULL);
    sandbox->log = log_create(spec->machine.state, sandbox->id, spec->limits.log, sandbox->redactor,
                              buffer_view(&opening), error);
    if (!sandbox->log)
        return false;
    log_rotate_at(sandbox->log, spec->limits.log_part);
    sandbox->seal_timer = sandbox_add_event(sandbox, -1, 0, on_seal_due, SEAL_INTERVAL);
    return true;
}

const Summary *sandbox_summary(const Sandbox *sandbox)
{
    return log_summary(sandbox->log);
}
