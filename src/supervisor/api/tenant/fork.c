#include "supervisor/api/tenant/fork.h"

#include <inttypes.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_stream.h"
#include "base/memory.h"
#include "supervisor/api/calls.h"
#include "supervisor/api/socket.h"

typedef struct {
    const char *name;
    uint64_t in_force, of_policy;
    bool is_time;
} Limit;

static bool is_among(View name, const Limit *limits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (view_equals(name, view_of(limits[i].name)))
            return true;
    return false;
}

static void write_limit(Json *json, const Limit *limit)
{
    AUTO_FREE char *time = string_format("%" PRIu64 "ms", howmany(limit->in_force, MILLISECOND));
    if (limit->is_time)
        json_string(json_key(json, limit->name), view_of(time));
    else
        json_number(json_key(json, limit->name), limit->in_force);
}

void fork_write_options(const Tenant *parent, Buffer *object)
{
    const Limits *now = &parent->limits, *own = policy_limits(parent->policy);
    /* A machine's memory is saved at its size, whatever policy it is restored under. */
    bool is_fixed = sandbox_saves_memory(parent->sandbox);
    const Limit limits[] = {
        {"timeout", (uint64_t)now->timeout, (uint64_t)own->timeout, true},
        {"lifetime", (uint64_t)now->lifetime, (uint64_t)own->lifetime, true},
        {"idle_timeout", (uint64_t)now->idle_timeout, (uint64_t)own->idle_timeout, true},
        {"processes", now->processes, own->processes, false},
        {"memory", now->memory, is_fixed ? 0 : own->memory, false},
        {"cpus", now->cpus, is_fixed ? 0 : own->cpus, false},
        {"disk", now->disk, is_fixed ? 0 : own->disk, false},
    };
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *given = json_read(&tree, buffer_view(&parent->options), &(Error){0});
    Json json = json_onto(object);
    json_begin_object(&json);
    for (const JsonValue *member = NULL; (member = json_next(given, member));)
        if (!is_among(member->key, limits, COUNT(limits)))
            json_copy(json_key_view(&json, member->key), member);
    for (size_t i = 0; i < COUNT(limits); i++)
        if (limits[i].in_force != limits[i].of_policy)
            write_limit(&json, &limits[i]);
    json_end_object(&json);
}

static bool send_create(int fd, const Tenant *parent, const char *snapshot,
                        const JsonValue *members)
{
    AUTO_WIPE Buffer body = {0};
    Json json = json_onto(&body);
    json_begin_object(&json);
    json_string(json_key(&json, "snapshot"), view_of(snapshot));
    tenant_add_sources(parent, &json);
    for (const JsonValue *member = NULL; (member = json_next(members, member));)
        json_copy(json_key_view(&json, member->key), member);
    json_end_object(&json);
    AUTO_FREE char *head = string_format(
        "POST /v1/sandboxes HTTP/1.1\r\nHost: weir\r\nContent-Type: application/json\r\n"
        "Content-Length: %zu\r\n\r\n",
        buffer_length(&body));
    return fd_write_all(fd, view_of(head)) && fd_write_all(fd, buffer_view(&body));
}

typedef struct {
    Buffer bytes;
    bool has_ended;
} Reply;

static void read_reply(int fd, UNUSED short what, void *context)
{
    Reply *reply = context;
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(&reply->bytes, 4 * KIB), 4 * KIB));
    buffer_commit(&reply->bytes, (size_t)MAX(count, 0));
    reply->has_ended = count <= 0;
}

/* As call_answer writes it: a head, and one line of JSON. */
static unsigned take_answer(View reply, Buffer *answer)
{
    uint64_t status;
    if (!view_to_number(view_first(view_after(reply, strlen("HTTP/1.1 ")), 3), &status))
        return 0;
    for (View line; view_cut(reply, '\n', &line, &reply);) {
        if (view_starts_with(line, VIEW("{"))) {
            buffer_add(answer, line);
            return (unsigned)status;
        }
    }
    return 0;
}

unsigned fork_create(const Tenant *parent, const char *snapshot, const Call *call, Buffer *answer,
                     Error *error)
{
    AUTO_CLOSE int fd = service_connect(parent->state, error);
    if (fd < 0)
        return 0;
    /* If it cannot be sent, the answer says why. */
    UNUSED bool is_sent = send_create(fd, parent, snapshot, call_json(call));

    Reply reply = {0};
    struct event *readable =
        allocated(event_new(parent->base, fd, EV_READ | EV_PERSIST, read_reply, &reply));
    event_add(readable, NULL);
    while (!reply.has_ended && !parent->cause) {
        /* This undoes the create. By its end, the snapshot is free to be cleared away. */
        if (call_is_abandoned(call))
            shutdown(fd, SHUT_WR);
        event_base_loop(parent->base, EVLOOP_ONCE);
    }
    event_free(readable);
    unsigned status = take_answer(buffer_view(&reply.bytes), answer);
    buffer_free(&reply.bytes);
    if (!status)
        fail(error, "the fork's supervisor ended without an answer");
    return status;
}
