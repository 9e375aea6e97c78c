#include "supervisor/api/routes/life.h"

#include <errno.h>

#include "base/memory.h"
#include "supervisor/api/members.h"
#include "supervisor/api/tenant.h"
#include "supervisor/api/tenant/fork.h"
#include "supervisor/snapshots.h"

const char *const SNAPSHOT_MEMBERS[] = {"labels", NULL};
const char *const FORK_MEMBERS[] = {"labels", "lifetime", NULL};
const char *const POLICY_MEMBERS[] = {"policy", "policy_file", "secrets", "host_env", NULL};

/* The refusal that is given, unless the sandbox has failed as a whole. */
static void refuse(Tenant *tenant, Call *call, unsigned status, const char *code,
                   const Error *error)
{
    Error failure;
    if (sandbox_is_well(tenant->sandbox, &failure))
        call_refuse(call, status, code, error);
    else
        call_refuse(call, 409, "ended", &failure);
}

static void answer_changed(Tenant *tenant, Call *call)
{
    tenant_changed(tenant);
    tenant_answer(tenant, call, 200);
}

static void pause_sandbox(Tenant *tenant, Call *call)
{
    Error error;
    if (sandbox_pause(tenant->sandbox, &error))
        answer_changed(tenant, call);
    else
        refuse(tenant, call, 422, "unavailable", &error);
}

static void resume_sandbox(Tenant *tenant, Call *call)
{
    Error error;
    if (sandbox_resume(tenant->sandbox, &error))
        answer_changed(tenant, call);
    else
        refuse(tenant, call, 500, "failed", &error);
}

static void set_policy(Tenant *tenant, Call *call)
{
    Error error;
    Policy *policy = tenant_load_policy(tenant, call);
    if (!policy)
        return;
    if (!sandbox_set_policy(tenant->sandbox, policy, &error)) {
        tenant_discard_policy(tenant, policy);
        refuse(tenant, call, 400, "invalid_policy", &error);
        return;
    }
    tenant->limits = *sandbox_limits(tenant->sandbox);
    tenant_adopt_policy(tenant, policy);
    answer_changed(tenant, call);
}

static bool read_labels(const Call *call, Buffer *object, Error *error)
{
    __attribute__((cleanup(arena_free))) Arena arena = {0};
    const char *const *labels = (const char *[]){NULL};
    if (!member_labels(call_json(call), &arena, &labels, error))
        return false;
    Json json = json_onto(object);
    json_map(&json, labels);
    return true;
}

/* With NULL, it has refused the call. */
static Snapshot *save(Tenant *tenant, Call *call, bool is_passing)
{
    Error error;
    AUTO_BUFFER Buffer labels = {0};
    if (!read_labels(call, &labels, &error)) {
        call_refuse(call, 400, "invalid", &error);
        return NULL;
    }
    AUTO_BUFFER Buffer options = {0};
    fork_write_options(tenant, &options);
    SaveSpec spec = {buffer_view(&options), buffer_view(&labels), is_passing};
    if (!sandbox_can_save(tenant->sandbox, &spec, &error)) {
        fail_while(&error, "cannot save the sandbox %s", sandbox_id(tenant->sandbox));
        refuse(tenant, call, 409, "cannot_snapshot", &error);
        return NULL;
    }
    Snapshot *snapshot = sandbox_save(tenant->sandbox, &spec, &error);
    if (!snapshot && sandbox_is_well(tenant->sandbox, &error))
        call_refuse_failed(call, &error);
    else if (!snapshot)
        call_refuse(call, 409, "ended", &error);
    return snapshot;
}

static void answer_snapshot(Call *call, unsigned status, Snapshot *snapshot)
{
    AUTO_BUFFER Buffer body = {0};
    Json json = json_onto(&body);
    snapshot_describe(snapshot, &json);
    snapshot_close(snapshot);
    call_answer(call, status, buffer_view(&body));
}

static void take_snapshot(Tenant *tenant, Call *call)
{
    Snapshot *snapshot = save(tenant, call, false);
    if (snapshot)
        answer_snapshot(call, 201, snapshot);
}

static void fork_sandbox(Tenant *tenant, Call *call)
{
    Snapshot *snapshot = save(tenant, call, true);
    if (!snapshot)
        return;
    Error error;
    AUTO_BUFFER Buffer body = {0};
    unsigned status = fork_create(tenant, snapshot->id, call, &body, &error);
    snapshot_close(snapshot);
    snapshots_clear_leftovers(tenant->state);
    if (status)
        call_answer(call, status, buffer_view(&body));
    else if (tenant->cause)
        tenant_refuse_ended(tenant, call);
    else
        call_refuse(call, 500, "failed", &error);
}

void serve_show(void *tenant, Call *call)
{
    tenant_answer(tenant, call, 200);
}

void serve_pause(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, pause_sandbox);
}

void serve_resume(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, resume_sandbox);
}

void serve_set_policy(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, set_policy);
}

void serve_snapshot(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, take_snapshot);
}

void serve_fork(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, fork_sandbox);
}

static void refuse_by_errno(Call *call, const Error *error)
{
    if (errno == ENOENT)
        call_refuse(call, 404, "not_found", error);
    else if (errno == EWOULDBLOCK)
        call_refuse(call, 409, "in_use", error);
    else
        call_refuse(call, 500, "failed", error);
}

void serve_snapshots(void *state, Call *call)
{
    Error error;
    AUTO_BUFFER Buffer body = {0};
    Json json = json_onto(&body);
    json_begin_object(&json);
    if (!snapshots_describe(state, json_key(&json, "snapshots"), &error)) {
        call_refuse(call, 500, "failed", &error);
        return;
    }
    json_end_object(&json);
    call_answer(call, 200, buffer_view(&body));
}

void serve_show_snapshot(void *state, Call *call)
{
    Error error;
    AUTO_FREE char *id = string_copy(call_parameter(call, 0));
    Snapshot *snapshot = snapshot_open(state, id, &error);
    if (snapshot)
        answer_snapshot(call, 200, snapshot);
    else
        refuse_by_errno(call, &error);
}

void serve_remove_snapshot(void *state, Call *call)
{
    Error error;
    AUTO_FREE char *id = string_copy(call_parameter(call, 0));
    if (snapshot_remove(state, id, &error))
        call_answer(call, 204, (View){0});
    else
        refuse_by_errno(call, &error);
}
