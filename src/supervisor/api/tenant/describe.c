/* A sandbox as the API shows it. */
#include <inttypes.h>

#include "base/memory.h"
#include "supervisor/api/routes/ports.h"
#include "supervisor/api/tenant/life.h"
#include "trace/store.h"
#include "trace/timestamp.h"

static void add_text(Json *json, const char *name, const char *text)
{
    json_text_if_any(json, name, view_of(text));
}

static void add_time(Json *json, const char *name, Microseconds time)
{
    Timestamp timestamp = {0};
    json_string(json_key(json, name), timestamp_format(&timestamp, time));
}

/* In the largest unit that divides it, so that it can be given back as it is. */
static void add_duration(Json *json, const char *name, Microseconds duration)
{
    static const struct {
        Microseconds length;
        const char *name;
    } UNITS[] = {{HOUR, "h"}, {MINUTE, "m"}, {SECOND, "s"}, {MILLISECOND, "ms"}};
    size_t unit = 0;
    while (unit + 1 < COUNT(UNITS) && duration % UNITS[unit].length != 0)
        unit++;
    AUTO_FREE char *text =
        string_format("%" PRId64 "%s", howmany(duration, UNITS[unit].length), UNITS[unit].name);
    if (duration > 0)
        add_text(json, name, text);
}

static void add_amount(Json *json, const char *name, uint64_t amount)
{
    if (amount > 0)
        json_number(json_key(json, name), amount);
}

static void write_limits(Json *json, const Limits *limits)
{
    json_begin_object(json);
    add_duration(json, "timeout", limits->timeout);
    add_duration(json, "lifetime", limits->lifetime);
    add_duration(json, "idle_timeout", limits->idle_timeout);
    add_amount(json, "memory", limits->memory);
    add_amount(json, "cpus", limits->cpus);
    add_amount(json, "processes", limits->processes);
    add_amount(json, "disk", limits->disk);
    json_end_object(json);
}

static const char *state_of(const Tenant *tenant)
{
    if (tenant->life->has_ended)
        return "ended";
    return sandbox_state(tenant->sandbox) == SANDBOX_PAUSED ? "paused" : "running";
}

static void add_members(const Tenant *tenant, Json *json)
{
    const TenantLife *life = tenant->life;
    const Options *options = &life->options;
    add_text(json, "id", life->id);
    add_text(json, "state", state_of(tenant));
    add_text(json, "isolation", options->sandbox.isolation->name);
    add_time(json, "created", life->created);
    add_time(json, "expires", life->created + tenant->limits.lifetime);
    add_text(json, "image", options->given.image);
    add_text(json, "parent", life->parent);
    add_text(json, "snapshot", life->snapshot_id);
    json_map(json_key(json, "labels"), options->given.labels);
    write_limits(json_key(json, "limits"), &tenant->limits);
    Hash hash = hash_of(policy_resolved_text(tenant->policy));
    json_string(json_key(json, "policy_hash"), hash_view(&hash));
    AUTO_FREE char *log = store_log_path(tenant->state, life->id);
    add_text(json, "log", log);
    json_begin_array(json_key(json, "warnings"));
    for (size_t i = 0; i < life->warnings.count; i++)
        json_string(json, view_of(life->warnings.items[i]));
    json_end_array(json);
    if (life->has_ended) {
        add_text(json, "cause", tenant->cause);
        add_text(json, "detail", life->detail.message);
    }
    ports_describe(tenant, json_key(json, "ports"));
}

void tenant_describe_briefly(const Tenant *tenant, Json *json)
{
    json_begin_object(json);
    add_members(tenant, json);
    json_end_object(json);
}

void tenant_describe(const Tenant *tenant, Json *json)
{
    AUTO_BUFFER Buffer summary = {0};
    summary_json(sandbox_summary(tenant->sandbox), &summary);
    View text = buffer_view(&summary);
    json_begin_object(json);
    add_members(tenant, json);
    json_raw(json_key(json, "summary"),
             view_first(text, text.length - view_ends_with(text, VIEW("\n"))));
    json_end_object(json);
}

void tenant_answer(const Tenant *tenant, Call *call, unsigned status)
{
    AUTO_BUFFER Buffer description = {0};
    Json json = json_onto(&description);
    tenant_describe(tenant, &json);
    call_answer(call, status, buffer_view(&description));
}
