/*
 * The life of a sandbox's supervisor: the create, the calls that the service passes on, the end.
 * Whatever may block or spin the event loop is a chore, and is done between two turns of it.
 */
#include <signal.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"
#include "supervisor/api/link.h"
#include "supervisor/api/routes.h"
#include "supervisor/api/tenant/life.h"
#include "supervisor/timer.h"

enum { WARNING_LIMIT = 100 };

/* Warnings come with no context, and a process has only one tenant. */
static TenantLife *warned;

void tenant_warn(const char *message)
{
    if (string_list_has(&warned->warnings, message))
        return;
    if (warned->exists) {
        AUTO_FREE char *line = string_format("%s: %s", warned->id, message);
        warned->say(line);
    }
    if (warned->warnings.count < WARNING_LIMIT)
        string_list_add(&warned->warnings, message);
}

void tenant_conclude(Tenant *tenant, const char *cause, const Error *detail)
{
    if (tenant->cause)
        return;
    tenant->cause = cause;
    if (detail)
        tenant->life->detail = *detail;
    if (tenant->life->link) {
        channel_begin(tenant->life->link, TO_SERVICE_ENDING);
        channel_send(tenant->life->link);
    }
    event_base_loopexit(tenant->base, NULL); /* which also ends a wait for a secret */
}

static void restart_idle_time(Tenant *tenant)
{
    TenantLife *life = tenant->life;
    if (life->exists && life->holds == 0 && tenant->limits.idle_timeout > 0 && !tenant->cause &&
        sandbox_state(tenant->sandbox) == SANDBOX_RUNNING)
        timer_set(life->idle_timer, tenant->limits.idle_timeout);
    else
        evtimer_del(life->idle_timer);
}

static void on_idle(UNUSED int fd, UNUSED short what, void *context)
{
    Tenant *tenant = context;
    Error detail;
    fail(&detail, "nobody has used it for %s, its idle_timeout",
         duration_text(tenant->limits.idle_timeout).text);
    tenant_conclude(tenant, "idle", &detail);
}

void tenant_hold(Tenant *tenant)
{
    tenant->life->holds++;
    restart_idle_time(tenant);
}

void tenant_release(Tenant *tenant)
{
    tenant->life->holds--;
    restart_idle_time(tenant);
}

void tenant_changed(Tenant *tenant)
{
    Channel *link = tenant->life->link;
    restart_idle_time(tenant);
    if (!link || tenant->life->has_ended)
        return;
    Json json = json_onto(channel_begin(link, TO_SERVICE_DESCRIPTION));
    tenant_describe_briefly(tenant, &json);
    channel_send(link);
}

void tenant_explain_end(const Tenant *tenant, Error *error)
{
    const char *detail = tenant->life->detail.message;
    fail(error, "the sandbox has ended (%s)%s%s", tenant->cause, detail[0] ? ": " : "", detail);
}

void tenant_refuse_ended(const Tenant *tenant, Call *call)
{
    Error error;
    tenant_explain_end(tenant, &error);
    call_refuse(call, 409, "ended", &error);
}

bool tenant_check_running(Tenant *tenant, Call *call)
{
    if (tenant->cause)
        tenant_refuse_ended(tenant, call);
    else if (sandbox_state(tenant->sandbox) == SANDBOX_PAUSED)
        call_refuse(call, 409, "paused", &(Error){"the sandbox is paused; resume it first"});
    else if (sandbox_state(tenant->sandbox) == SANDBOX_BUSY)
        call_refuse(call, 409, "busy", &(Error){"the sandbox is being paused or saved; try again"});
    else
        return true;
    return false;
}

void tenant_at_end(Tenant *tenant, Farewell *farewell)
{
    *APPEND(tenant->life->farewells, tenant->life->farewell_count) = farewell;
}

void tenant_schedule(Tenant *tenant, Call *call, void (*work)(Tenant *tenant, Call *call))
{
    Chore chore = {call, work};
    buffer_add(&tenant->life->chores, (View){(const char *)&chore, sizeof chore});
}

static bool take_chore(TenantLife *life, Chore *chore)
{
    if (buffer_length(&life->chores) == 0)
        return false;
    memcpy(chore, buffer_data(&life->chores), sizeof *chore);
    buffer_consume(&life->chores, sizeof *chore);
    return true;
}

/* "/v1/sandboxes/ID" has three slashes. Looking at a sandbox is not using it. */
static bool is_use(const Call *call)
{
    View path = call_path(call);
    size_t slashes = 0;
    for (size_t i = 0; i < path.length; i++)
        slashes += path.data[i] == '/';
    return slashes > 3;
}

static void on_call(void *context, Call *call)
{
    Tenant *tenant = context;
    TenantLife *life = tenant->life;
    if (!life->has_had_call) {
        life->has_had_call = true;
        call_route(call, CREATE_ROUTES, tenant);
    } else if (tenant->cause) {
        call_pass(call, life->link, TO_SERVICE_CALL);
    } else if (!life->exists) {
        call_refuse(call, 409, "busy", &(Error){"the sandbox is still being created"});
    } else {
        if (is_use(call))
            restart_idle_time(tenant);
        call_route(call, TENANT_ROUTES, tenant);
    }
}

static bool on_frame(void *context, Frame *frame, UNUSED Error *error)
{
    Tenant *tenant = context;
    TenantLife *life = tenant->life;
    if (frame->type == TO_TENANT_END) {
        tenant_conclude(tenant, arena_string(&life->given, frame->payload.rest), NULL);
    } else if (frame->type == TO_TENANT_DISMISS) {
        life->is_dismissed = true;
    } else {
        int fd = channel_take_fd(life->link);
        if (fd >= 0)
            calls_take(life->calls, fd, frame->payload.rest);
        else if (!life->has_had_call)
            tenant_conclude(tenant, "failed", NULL);
    }
    return true;
}

static void on_link_close(void *context, UNUSED const Error *error)
{
    Tenant *tenant = context;
    channel_free(tenant->life->link);
    tenant->life->link = NULL;
    tenant_conclude(tenant, "service_failed", &(Error){"the service was killed"});
}

static void on_signal(UNUSED int signal, UNUSED short what, void *tenant)
{
    tenant_conclude(tenant, "interrupted", NULL);
}

/* A create can be refused, or abandoned, before its route is served. */
static bool has_reason_to_live(const Tenant *tenant)
{
    const TenantLife *life = tenant->life;
    return !tenant->cause && (tenant->sandbox || !life->has_had_call ||
                              buffer_length(&life->chores) > 0 || calls_next_unserved(life->calls));
}

static void live(Tenant *tenant)
{
    while (has_reason_to_live(tenant)) {
        Chore chore;
        if (take_chore(tenant->life, &chore)) {
            tenant_hold(tenant);
            chore.work(tenant, chore.call);
            tenant_release(tenant);
        } else if (event_base_loop(tenant->base, EVLOOP_ONCE) != 0) {
            tenant_conclude(tenant, "failed", &(Error){"the event loop failed"});
        }
    }
    tenant_conclude(tenant, "failed", NULL);
}

static void turn_callers_away(Tenant *tenant)
{
    TenantLife *life = tenant->life;
    for (Chore chore; take_chore(life, &chore);)
        tenant_refuse_ended(tenant, chore.call);
    for (Call *call; (call = calls_next_unserved(life->calls));)
        tenant_refuse_ended(tenant, call);
    while (life->farewell_count > 0)
        life->farewells[--life->farewell_count](tenant);
}

/* Calls that were on their way here go back to the service, which has the last word to give. */
static void hand_back_calls(Tenant *tenant)
{
    while (tenant->life->link && !tenant->life->is_dismissed)
        event_base_loop(tenant->base, EVLOOP_ONCE);
}

static void end_sandbox(Tenant *tenant)
{
    TenantLife *life = tenant->life;
    Error error;
    bool sealed = !tenant->sandbox || sandbox_end(tenant->sandbox, tenant->cause, &error);
    life->has_ended = true;
    AUTO_BUFFER Buffer description = {0};
    Json json = json_onto(&description);
    if (life->exists)
        tenant_describe(tenant, &json);
    if (!sealed)
        tenant_warn(error.message);
    sandbox_free(tenant->sandbox);
    tenant->sandbox = NULL;
    hand_back_calls(tenant);
    if (life->link) {
        Buffer *frame = channel_begin(life->link, TO_SERVICE_ENDED);
        wire_text(frame, buffer_view(&description));
        wire_text(frame, view_of(sealed ? NULL : error.message));
        channel_send(life->link);
        channel_drain(life->link);
    }
    channel_free(life->link);
    life->link = NULL;
}

static void release(Tenant *tenant)
{
    TenantLife *life = tenant->life;
    event_free(life->idle_timer);
    options_free(&life->options);
    policy_free(life->policy);
    sources_free(life->sources);
    arena_free(&life->given);
    string_list_free(&life->warnings);
    free(life->farewells);
    buffer_free(&life->chores);
    buffer_free(&tenant->options);
}

_Noreturn void tenant_main(const char *state, const char *id, int link,
                           void (*say)(const char *message), const Exporter *exporter)
{
    static const ChannelHandler LINK_HANDLER = {on_frame, on_link_close, LINK_FRAME_LIMIT,
                                                .accepts_fds = true};
    TenantLife life = {.id = id, .say = say, .exporter = exporter, .link_fd = link};
    Tenant tenant = {.base = allocated(event_base_new()), .state = state, .life = &life};
    warned = &life;
    life.link = channel_new(tenant.base, link, &LINK_HANDLER, &tenant);
    life.calls = calls_new(tenant.base, on_call, &tenant);
    life.idle_timer = allocated(evtimer_new(tenant.base, on_idle, &tenant));
    struct event *termination = allocated(evsignal_new(tenant.base, SIGTERM, on_signal, &tenant));
    evsignal_add(termination, NULL);

    live(&tenant);
    turn_callers_away(&tenant);
    end_sandbox(&tenant);
    create_conclude(&tenant);
    calls_finish(life.calls);

    release(&tenant);
    event_free(termination);
    event_base_free(tenant.base);
    exit(EXIT_SUCCESS);
}
