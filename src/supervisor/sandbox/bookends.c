#include "supervisor/sandbox/bookends.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/json.h"
#include "base/memory.h"
#include "policy/credentials/credential.h"
#include "supervisor/environment.h"
#include "supervisor/snapshots.h"
#include "trace/hash.h"
#include "trace/record.h"

static void record_user_and_host(Record *record)
{
    AUTO_BUFFER Buffer name = {0};
    const struct passwd *user = getpwuid(getuid());
    if (user)
        buffer_add(&name, view_of(user->pw_name));
    else
        buffer_add_number(&name, getuid());
    record_text(record, FIELD_USER, buffer_view(&name));
    struct utsname system;
    if (uname(&system) == 0)
        record_text(record, FIELD_HOST, view_of(system.nodename));
}

/* Those that a flag can lower. The rest are in the policy's record. */
static void record_limits(Record *record, const Limits *limits)
{
    AUTO_BUFFER Buffer object = {0};
    Json json = json_onto(&object);
    json_begin_object(&json);
    json_number(json_key(&json, "timeout_us"), (uint64_t)limits->timeout);
    json_number(json_key(&json, "lifetime_us"), (uint64_t)limits->lifetime);
    json_number(json_key(&json, "memory"), limits->memory);
    json_number(json_key(&json, "processes"), limits->processes);
    if (limits->cpus > 0)
        json_number(json_key(&json, "cpus"), limits->cpus);
    if (limits->disk > 0)
        json_number(json_key(&json, "disk"), limits->disk);
    if (limits->idle_timeout > 0)
        json_number(json_key(&json, "idle_timeout_us"), (uint64_t)limits->idle_timeout);
    json_end_object(&json);
    record_json(record, FIELD_LIMITS, buffer_view(&object));
}

static void record_labels(Record *record, const char *const *labels)
{
    AUTO_BUFFER Buffer object = {0};
    Json json = json_onto(&object);
    json_map(&json, labels);
    record_json(record, FIELD_LABELS, buffer_view(&object));
}

static void record_exposed(Record *record, const Policy *policy)
{
    size_t count, exposed = 0;
    const Credential *credentials = policy_credentials(policy, &count);
    AUTO_FREE const char **names = allocate(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++)
        if (credentials[i].expose)
            names[exposed++] = credentials[i].name;
    if (exposed > 0)
        record_list(record, FIELD_EXPOSED, names);
}

static void record_origin(Record *record, const SandboxSpec *spec)
{
    const Snapshot *snapshot = spec->snapshot;
    if (snapshot) {
        record_text(record, FIELD_IMAGE, view_of(snapshot->image));
        record_text(record, FIELD_PARENT, view_of(snapshot->parent));
        record_number(record, FIELD_PARENT_SEQ, snapshot->parent_seq);
        record_text(record, FIELD_PARENT_HASH, snapshot->parent_hash);
        record_text(record, FIELD_SNAPSHOT, view_of(snapshot->id));
    } else if (spec->machine.image) {
        record_text(record, FIELD_IMAGE, view_of(spec->machine.image->digest));
    }
}

void record_opening(Buffer *batch, const SandboxSpec *spec, const char *const *warnings)
{
    Record record = record_begin(batch, RECORD_SANDBOX_START);
    record_user_and_host(&record);
    record_text(&record, FIELD_ISOLATION, view_of(spec->isolation->name));
    record_text(&record, FIELD_VERSION, VIEW(WEIR_VERSION));
    record_text(&record, FIELD_WORKSPACE, view_of(spec->machine.workspace.source));
    record_limits(&record, &spec->limits);
    record_labels(&record, spec->labels);
    record_origin(&record, spec);
    record_exposed(&record, spec->policy);
    if (warnings && *warnings)
        record_list(&record, FIELD_WARNINGS, warnings);
    record_end(&record);
    record_policy(batch, spec->policy);
}

void record_policy(Buffer *batch, const Policy *policy)
{
    View text = policy_resolved_text(policy);
    Hash hash = hash_of(text);
    Record record = record_begin(batch, RECORD_POLICY);
    record_text(&record, FIELD_HASH, hash_view(&hash));
    record_text(&record, FIELD_TEXT, text);
    record_end(&record);
}

void record_closing(Buffer *batch, const char *cause, const char *detail, Microseconds duration)
{
    Record record = record_begin(batch, RECORD_SANDBOX_END);
    record_text(&record, FIELD_CAUSE, view_of(cause));
    record_text(&record, FIELD_DETAIL, view_of(detail));
    record_number(&record, FIELD_DURATION_US, (uint64_t)duration);
    record_end(&record);
}
