/*
 * One call starts the command and carries its events, and a second carries its input. Each signal,
 * new size or closed output is a short call of its own.
 */
#include "cli/sandbox/remote.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/sandbox/print.h"
#include "supervisor/api/execution.h"
#include "supervisor/api/terminal_modes.h"

#define ORDER_PATIENCE (10 * SECOND)
#define ASK_EVERY (250 * MILLISECOND)

struct Remote {
    struct event_base *base;
    const Arguments *arguments;
    const CommandHandler *handler;
    void *context;
    char *path; /* the command's */

    Client events, input;
    struct event *readable, *writable, *answered, *stalled;
    size_t untaken;  /* of the output */
    bool has_exited; /* though its end may still lie behind some output */
    bool has_ended;
    const JsonValue *end;
    Error failure;
};

/* Of a malformed one, the service warns. Bytes that are not UTF-8 are no more than malformed. */
static void request_trace(Request *request)
{
    const char *given = argument(request->arguments, "traceparent") ?: getenv("TRACEPARENT");
    if (given)
        json_string(json_key(&request->json, "traceparent"), view_of(given));
    request_text(request, "tool_call_id", argument(request->arguments, "tool-call-id"));
}

void request_command(Request *request, const CommandSpec *spec)
{
    request_list(request, "argv", spec->argv);
    request_map(request, "env", spec->environment);
    request_text(request, "cwd", spec->folder);
    request_text(request, "timeout", argument(request->arguments, "timeout"));
    request_trace(request);
}

static void add_size(Json *json, struct winsize size)
{
    json_number(json_key(json, "rows"), size.ws_row);
    json_number(json_key(json, "columns"), size.ws_col);
}

static void add_wiring(Json *json, const CommandSpec *spec)
{
    static const char *const NAMES[] = {"stdin", "stdout", "stderr"};
    json_bool(json_key(json, "stdin"), true);
    json_bool(json_key(json, "merge_errors"), spec->wiring[STDERR_FILENO] == WIRING_STDOUT);
    if (!spec->modes)
        return;
    json_begin_object(json_key(json, "terminal"));
    add_size(json, spec->size);
    for (size_t fd = 0; fd < COUNT(NAMES); fd++)
        json_bool(json_key(json, NAMES[fd]), spec->wiring[fd] == WIRING_TERMINAL);
    AUTO_BUFFER Buffer modes = {0};
    terminal_modes_add(&modes, spec->modes);
    json_string(json_key(json, "modes"), buffer_view(&modes));
    json_end_object(json);
}

/* Without `end`, `failure` says why. */
static void finish(Remote *remote, const JsonValue *end)
{
    if (remote->has_ended)
        return;
    remote->has_ended = true;
    remote->end = end;
    event_del(remote->readable);
    event_del(remote->stalled);
    if (remote->writable) {
        event_del(remote->writable);
        event_del(remote->answered);
    }
    remote->handler->on_end(remote->context,
                            &(CommandEnd){.input_read = json_member_number(end, "input_read")});
}

static unsigned mode_bit(const JsonValue *event, const char *name, unsigned bit)
{
    const JsonValue *member = json_member(event, name);
    return member && view_equals(member->text, VIEW("true")) ? bit : 0;
}

static void take_event(Remote *remote, const JsonValue *event)
{
    View name = json_member_text(event, "event");
    Output output = stream_named(json_member_text(event, "stream"));
    if (view_equals(name, VIEW("output")) && output < OUTPUT_COUNT) {
        AUTO_BUFFER Buffer bytes = {0};
        client_add_output(&bytes, event);
        remote->untaken += buffer_length(&bytes);
        remote->handler->on_output(remote->context, output, buffer_view(&bytes));
    } else if (view_equals(name, VIEW("modes"))) {
        remote->handler->on_modes(remote->context, mode_bit(event, "lines", MODE_LINES) |
                                                       mode_bit(event, "echo", MODE_ECHO) |
                                                       mode_bit(event, "signals", MODE_SIGNALS) |
                                                       mode_bit(event, "newlines", MODE_NEWLINES));
    } else if (view_equals(name, VIEW("end"))) {
        finish(remote, event);
    }
}

/* What a command has left when it exits is bounded, so all of that is taken. */
static void pace(Remote *remote)
{
    struct timeval interval = clock_timeval(ASK_EVERY);
    if (remote->has_ended)
        return;
    if (remote->untaken < AGENT_WINDOW || remote->has_exited) {
        event_del(remote->stalled);
        event_add(remote->readable, NULL);
    } else {
        event_del(remote->readable);
        event_add(remote->stalled, &interval);
    }
}

static void on_readable(UNUSED int fd, short what, void *context)
{
    Remote *remote = context;
    Client *events = &remote->events;
    bool sound = !(what & EV_READ) || client_receive(events, &remote->failure);
    while (sound && !remote->has_ended && (sound = client_take_event(events, &remote->failure)) &&
           events->json)
        take_event(remote, events->json);
    if (!sound)
        finish(remote, NULL);
    pace(remote);
}

/* Signals wait for this, so it does not wait for ever. */
static bool call_command(const Remote *remote, Client *client, const char *method, const char *rest,
                         View body, Error *error)
{
    AUTO_FREE char *path = string_format("%s%s", remote->path, rest);
    struct timeval patience = clock_timeval(ORDER_PATIENCE);
    return client_open(client, argument_state(remote->arguments), method, path, body, error) &&
           (setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) == 0 ||
            fail_errno(error, "cannot set a time-out")) &&
           client_finish(client, error);
}

/* Asks whether the command has exited, or gone with its sandbox or the service. */
static bool is_over(const Remote *remote)
{
    AUTO_CLIENT Client client = {0};
    Error error;
    if (call_command(remote, &client, "GET", "", (View){0}, &error))
        return view_equals(json_member_text(client.json, "state"), VIEW("ended"));
    return client.status == 404 || client.status == 409 || !client.is_open;
}

/* A reader that takes no output must not hide a time-out or a kill. */
static void on_stalled(UNUSED int fd, UNUSED short what, void *context)
{
    Remote *remote = context;
    remote->has_exited = is_over(remote);
    pace(remote);
}

static void *start(void *place, const CommandSpec *spec, const CommandHandler *handler,
                   void *context, Error *error)
{
    Remote *remote = place;
    AUTO_REQUEST Request request;
    request_begin(&request, remote->arguments);
    request_command(&request, spec);
    add_wiring(&request.json, spec);
    AUTO_FREE char *path = operand_path(remote->arguments, "/commands");
    Client *events = &remote->events;
    View body;
    if (!request_body(&request, &body, error) ||
        !client_open(events, argument_state(remote->arguments), "POST", path, body, error) ||
        !client_await(events, error) || !client_await_event(events, error))
        return NULL;
    say_warnings(events);
    remote->path = string_format("%s/%" PRIu64, path, json_member_number(events->json, "command"));
    remote->handler = handler;
    remote->context = context;
    remote->stalled = allocated(evtimer_new(remote->base, on_stalled, remote));
    remote->readable =
        allocated(event_new(remote->base, events->fd, EV_READ | EV_PERSIST, on_readable, remote));
    event_active(remote->readable, EV_TIMEOUT, 0); /* for the events that came with the first */
    return remote;
}

static size_t input_room(void *command)
{
    const Remote *remote = command;
    return buffer_length(&remote->input.unsent) == 0 ? AGENT_CHUNK : 0;
}

static void on_writable(UNUSED int fd, UNUSED short what, void *context)
{
    Remote *remote = context;
    if (client_flush(&remote->input))
        remote->handler->on_input_room(remote->context);
    else
        event_add(remote->writable, NULL);
}

/* A command whose input was lost would wait for it until its time-out. */
static void on_input_answered(UNUSED int fd, UNUSED short what, void *context)
{
    Remote *remote = context;
    Error error;
    if (client_finish(&remote->input, &error) || view_equals(remote->input.code, VIEW("ended")) ||
        is_over(remote))
        return;
    fail(&remote->failure, "cannot pass on the command's input: %s", error.message);
    finish(remote, NULL);
}

static bool open_input(Remote *remote)
{
    AUTO_FREE char *path = string_format("%s/input?end=true", remote->path);
    if (!client_open_upload(&remote->input, argument_state(remote->arguments), "POST", path,
                            &remote->failure))
        return false;
    remote->writable =
        allocated(event_new(remote->base, remote->input.fd, EV_WRITE, on_writable, remote));
    remote->answered =
        allocated(event_new(remote->base, remote->input.fd, EV_READ, on_input_answered, remote));
    event_add(remote->answered, NULL);
    return true;
}

/* If the service has gone, the events tell of it too, and perhaps of the command's end. */
static void input(void *command, View bytes)
{
    Remote *remote = command;
    if (!remote->input.is_open && !open_input(remote)) {
        client_close(&remote->input);
        return;
    }
    client_queue(&remote->input, bytes);
    if (!client_flush(&remote->input))
        event_add(remote->writable, NULL);
}

static void input_end(void *command)
{
    input(command, (View){0});
}

static void output_taken(void *command, UNUSED Output output, size_t count)
{
    Remote *remote = command;
    remote->untaken -= count;
    pace(remote);
}

/* To have come too late is no failure. */
static bool order(const Remote *remote, const char *rest, View body, Error *error)
{
    AUTO_CLIENT Client client = {0};
    return call_command(remote, &client, "POST", rest, body, error) ||
           view_equals(client.code, VIEW("ended")) || client.status == 404;
}

static void output_close(void *command, Output output)
{
    AUTO_FREE char *body = string_format("{\"stream\":\"%s\"}", STREAM_NAMES[output]);
    order(command, "/close", view_of(body), &(Error){0});
}

static void resize(void *command, struct winsize size)
{
    AUTO_FREE char *body = string_format("{\"rows\":%u,\"columns\":%u}", size.ws_row, size.ws_col);
    order(command, "/resize", view_of(body), &(Error){0});
}

static void send_signal(void *command, int signal, bool to_group)
{
    AUTO_FREE char *body =
        string_format("{\"signal\":%d,\"group\":%s}", signal, to_group ? "true" : "false");
    Error error;
    if (!order(command, "/signal", view_of(body), &error)) {
        fail_while(&error, "cannot pass on SIG%s", sigabbrev_np(signal));
        say(error.message);
    }
}

/* Hanging up kills it too, as soon as that can be done. */
static void kill_all(void *command)
{
    Remote *remote = command;
    if (!order(remote, "/signal", (View){0}, &remote->failure))
        finish(remote, NULL);
}

const Runner REMOTE_RUNNER = {start,        input_room, input,       input_end, output_taken,
                              output_close, resize,     send_signal, kill_all};

Remote *remote_new(struct event_base *base, const Arguments *arguments)
{
    Remote *remote = NEW(Remote);
    *remote = (Remote){.base = base, .arguments = arguments};
    return remote;
}

const JsonValue *remote_end(const Remote *remote, Error *error)
{
    *error = remote->failure;
    return remote->end;
}

void remote_free(Remote *remote)
{
    struct event *events[] = {remote->readable, remote->writable, remote->answered,
                              remote->stalled};
    for (size_t i = 0; i < COUNT(events); i++)
        if (events[i])
            event_free(events[i]);
    client_close(&remote->events);
    client_close(&remote->input);
    free(remote->path);
    free(remote);
}
