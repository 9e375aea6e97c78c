#include "supervisor/api/routes/visit.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "supervisor/commands/errands.h"

typedef struct Visit {
    LIST_ENTRY(Visit) link;
    Door *door;
    int socket;
    struct event *readable, *writable;
    Command *errand;     /* NULL once it has ended */
    const char *failure; /* the errand's */
    Buffer output;
    bool input_ended, output_ended;
    uint64_t sent, received; /* by the guest */
    Microseconds started;
} Visit;

Record door_record(const Door *door, const char *action, Buffer *batch)
{
    Record record = record_begin(batch, RECORD_PORT);
    record_text(&record, FIELD_ACTION, view_of(action));
    record_number(&record, FIELD_PORT, door->port);
    record_number(&record, FIELD_HOST_PORT, door->host_port);
    return record;
}

static void record_visit(const Visit *visit, const char *reason)
{
    AUTO_BUFFER Buffer batch = {0};
    Record record = door_record(visit->door, "connection", &batch);
    record_number(&record, FIELD_BYTES_SENT, visit->sent);
    record_number(&record, FIELD_BYTES_RECEIVED, visit->received);
    record_number(&record, FIELD_DURATION_US, (uint64_t)(clock_steady() - visit->started));
    record_text(&record, FIELD_REASON, view_of(reason));
    record_end(&record);
    sandbox_record(visit->door->tenant->sandbox, buffer_view(&batch));
}

/* `reason` is NULL if both sides closed in good order. */
static void finish(Visit *visit, const char *reason)
{
    record_visit(visit, reason);
    if (visit->errand)
        errand_cancel(visit->errand);
    event_free(visit->readable);
    event_free(visit->writable);
    struct linger reset = {.l_onoff = reason != NULL};
    setsockopt(visit->socket, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(visit->socket);
    LIST_REMOVE(visit, link);
    visit->door->visit_count--;
    tenant_release(visit->door->tenant);
    buffer_free(&visit->output);
    free(visit);
}

/* May finish the visit. */
static void deliver(Visit *visit)
{
    View bytes = buffer_view(&visit->output);
    ssize_t count = bytes.length ? send(visit->socket, bytes.data, bytes.length, MSG_NOSIGNAL) : 0;
    if (count < 0 && errno != EAGAIN) {
        finish(visit, "reset");
        return;
    }
    size_t taken = (size_t)MAX(count, 0);
    buffer_consume(&visit->output, taken);
    visit->sent += taken;
    if (visit->errand)
        command_output_taken(visit->errand, OUTPUT_STDOUT, taken);
    if (taken < bytes.length)
        event_add(visit->writable, NULL);
    else if (!visit->errand)
        finish(visit, visit->failure);
    else if (visit->output_ended)
        shutdown(visit->socket, SHUT_WR);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *visit)
{
    deliver(visit);
}

static void on_output(void *context, Output output, View bytes)
{
    Visit *visit = context;
    if (output != OUTPUT_STDOUT)
        return;
    visit->output_ended |= bytes.length == 0;
    buffer_add(&visit->output, bytes);
    deliver(visit);
}

static void on_end(void *context, const CommandEnd *end)
{
    Visit *visit = context;
    visit->errand = NULL;
    if (end->status != ERRAND_DONE)
        visit->failure = end->status == ERRAND_NOT_FOUND ? "not_listening" : "reset";
    event_del(visit->readable);
    deliver(visit);
}

static void await_input(void *context)
{
    Visit *visit = context;
    if (!visit->input_ended && command_input_room(visit->errand) > 0)
        event_add(visit->readable, NULL);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    Visit *visit = context;
    char bytes[AGENT_CHUNK];
    ssize_t count = recv(fd, bytes, command_input_room(visit->errand), 0);
    if (count < 0 && errno != EAGAIN) {
        finish(visit, "reset");
        return;
    }
    if (count > 0) {
        visit->received += (size_t)count;
        command_input(visit->errand, (View){bytes, (size_t)count});
    } else if (count == 0) {
        visit->input_ended = true;
        command_input_end(visit->errand);
    }
    await_input(visit);
}

void visit_start(Door *door, int socket, bool has_room)
{
    static const CommandHandler HANDLER = {
        .on_output = on_output, .on_input_room = await_input, .on_end = on_end};
    Tenant *tenant = door->tenant;
    Visit *visit = NEW(Visit);
    *visit = (Visit){
        .door = door,
        .socket = socket,
        .readable = allocated(event_new(tenant->base, socket, EV_READ, on_readable, visit)),
        .writable = allocated(event_new(tenant->base, socket, EV_WRITE, on_writable, visit)),
        .started = clock_steady(),
    };
    LIST_INSERT_HEAD(&door->visits, visit, link);
    door->visit_count++;
    tenant_hold(tenant);
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    AUTO_FREE char *port = string_format("%u", door->port);
    if (has_room)
        visit->errand = errand_start(sandbox_commands(tenant->sandbox), ERRAND_CONNECT,
                                     (const char *[]){port, NULL}, &HANDLER, visit, &(Error){0});
    if (visit->errand)
        await_input(visit);
    else
        finish(visit, "too_many");
}

void door_end_visits(Door *door)
{
    for (Visit *visit = LIST_FIRST(&door->visits), *next; visit; visit = next) {
        next = LIST_NEXT(visit, link);
        finish(visit, "cut");
    }
}
