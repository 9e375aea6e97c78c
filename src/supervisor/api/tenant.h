/*
 * A sandbox of the service, as its routes see it. The service forks a supervisor for each sandbox,
 * so a slow start, copy or seal delays no neighbour, and no process holds two sandboxes' secrets.
 * Each route's `context` is that process's one Tenant.
 */
#pragma once

#include "base/json.h"
#include "supervisor/api/call.h"
#include "supervisor/environment.h"
#include "supervisor/sandbox.h"

typedef struct {
    struct event_base *base;
    const char *state;
    Sandbox *sandbox;
    const Policy *policy;    /* the one in force */
    Limits limits;           /* those in force: the policy's, or lower */
    Environment environment; /* the create's `env`, for every command */
    const char *folder;      /* the create's `cwd` */
    Buffer options;          /* a JSON object: the create's members that a fork inherits */
    const char *cause;       /* of the sandbox's end, once that is settled */

    /* Each belongs to the routes of that name, and is NULL until they need it. */
    struct Executions *executions;
    struct Copies *copies;
    struct Ports *ports;

    struct TenantLife *life; /* not for the routes */
} Tenant;

/* The idle time-out runs only while nothing holds it: a watcher, a copy, a connection. */
void tenant_hold(Tenant *tenant);
void tenant_release(Tenant *tenant);

/* Refuses the call, and returns false, unless the guest is running: not paused, not being saved. */
bool tenant_check_running(Tenant *tenant, Call *call) MUST_USE;

/* Answers with the sandbox, as GET /v1/sandboxes/ID shows it. */
void tenant_answer(const Tenant *tenant, Call *call, unsigned status);

/* Tells the service, for its list, that the state, the policy, the limits or the ports changed. */
void tenant_changed(Tenant *tenant);

/*
 * `farewell` is called once, outside the event loop, before the guest stops; the latest goes first.
 * It ends the calls that its routes still have, and frees their state. No route is served after it.
 */
void tenant_at_end(Tenant *tenant, void (*farewell)(Tenant *tenant));

/*
 * Runs `work` outside the event loop, which it may spin: one at a time, in order, and holding the
 * sandbox. It ends the call. A call that still waits when the sandbox ends is refused.
 */
void tenant_schedule(Tenant *tenant, Call *call, void (*work)(Tenant *tenant, Call *call));

/* Once it has a `cause`: says so, with the detail. */
void tenant_explain_end(const Tenant *tenant, Error *error);

/* Answers 409 `ended`, with that. */
void tenant_refuse_ended(const Tenant *tenant, Call *call);

/*
 * Reads the call's `policy` or `policy_file`, and its `secrets` and `host_env` over those given
 * before, which are this process's variables from then on. It wipes the call's JSON. With NULL, it
 * has refused the call. Otherwise one of the two below follows: the first frees the old policy, the
 * second undoes all.
 */
Policy *tenant_load_policy(Tenant *tenant, Call *call);
void tenant_adopt_policy(Tenant *tenant, Policy *policy);
void tenant_discard_policy(Tenant *tenant, Policy *policy);

/* Adds the members `secrets` and `host_env` as they stand, for a fork's create. Wipe the result. */
void tenant_add_sources(const Tenant *tenant, Json *json);
