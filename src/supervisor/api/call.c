/*
 * A call's connection. The head is peeked at, and only its own bytes are taken, so that the body
 * stays in the socket for whichever process serves the call.
 *
 * A caller that is answered before it has sent all of its body would get EPIPE in place of the
 * answer if the socket were closed. So the rest is read and dropped first.
 */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "supervisor/api/call/inner.h"
#include "supervisor/timer.h"

#define HEAD_TIME (10 * SECOND)
#define SILENCE_TIME (30 * SECOND)   /* within a body that is JSON, or is being dropped */
#define HELD_CHECK_TIME (SECOND / 4) /* a socket that is not read tells of no hang-up */
#define FINISH_TIME (5 * SECOND)

enum { HEAD_STEP = 4 * KIB, BODY_STEP = 64 * KIB };

static const Limits HEAD_LIMITS = {
    .request_head = 64 * KIB, .header_fields = 256, .path = 16 * KIB};

struct Calls {
    struct event_base *base;
    void (*on_call)(void *context, Call *call);
    void *context;
    LIST_HEAD(, Call) all;
};

static void on_head(void *context, Head *head)
{
    Call *call = context;
    call->head = head_take(head);
    call->has_head = true;
    call->expects_continue =
        view_equals_caseless(head_get(&call->head, VIEW("expect")), VIEW("100-continue"));
}

static void on_body(void *context, View bytes)
{
    Call *call = context;
    buffer_add(&call->body, bytes);
}

static void on_end(void *context, UNUSED const Head *trailers)
{
    Call *call = context;
    call->body_is_whole = call->owes_body_end = true;
}

static void lose_caller(Call *call)
{
    call->owes_gone |= !call->gone;
    call->gone = true;
}

/* A call that nobody has been given yet is ended here. Any other is left to its owner. */
static void give_up(Call *call, unsigned status, const char *code, const Error *error)
{
    if (!call->has_head || call->waiting_route) {
        call_refuse(call, status, code, error);
        return;
    }
    if (!call->answering)
        call_write_refusal(call, status, "", code, view_of(error->message));
    lose_caller(call);
}

static void parse(Call *call, Buffer *input)
{
    if (http1_read(&call->reader, input))
        return;
    Failure fault = call->reader.fault;
    Error error;
    if (fault.reason == &REASON_MALFORMED) {
        fail(&error, "the request is malformed: %s", fault.detail);
        give_up(call, 400, "invalid", &error);
    } else {
        give_up(call, 413, "too_large",
                &(Error){"a request's head may have 64 KiB and 256 fields, and its path 16 KiB"});
    }
}

/* Line by line, to stop where the head does. Returns how many bytes belong to it. */
static size_t parse_head(Call *call, View bytes)
{
    AUTO_BUFFER Buffer input = {0};
    View rest = bytes;
    while (rest.length > 0 && !call->has_head && !call->ended) {
        const char *end = memchr(rest.data, '\n', rest.length);
        View line = end ? view_first(rest, (size_t)(end - rest.data) + 1) : rest;
        rest = view_after(rest, line.length);
        buffer_add(&call->raw_head, line);
        buffer_add(&input, line);
        parse(call, &input);
    }
    return bytes.length - rest.length;
}

static size_t receive(Call *call, char *bytes, size_t room, int flags)
{
    ssize_t count = recv(call->fd, bytes, room, flags | MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN))
        lose_caller(call);
    return (size_t)MAX(count, 0);
}

static void read_head(Call *call)
{
    char bytes[HEAD_STEP];
    size_t count = receive(call, bytes, sizeof bytes, MSG_PEEK);
    if (count > 0)
        receive(call, bytes, parse_head(call, (View){bytes, count}), 0);
    explicit_bzero(bytes, count);
}

static bool body_flows(const Call *call)
{
    return !call->ended && !call->body_is_whole &&
           (call->waiting_route || (call->handler && !call->held));
}

/* What follows the request, or an early answer, is dropped. */
static void read_on(Call *call)
{
    AUTO_BUFFER Buffer input = {0};
    char *bytes = buffer_reserve(&input, BODY_STEP);
    size_t count = receive(call, bytes, BODY_STEP, 0);
    buffer_commit(&input, count);
    if (body_flows(call))
        parse(call, &input);
    explicit_bzero(bytes, count);
}

static bool wants_input(const Call *call)
{
    return !call->gone &&
           (!call->has_head || call->body_is_whole || call->ended || body_flows(call));
}

void call_flush(Call *call)
{
    while (!call->gone && buffer_length(&call->output) > 0) {
        View bytes = buffer_view(&call->output);
        ssize_t count = send(call->fd, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (count >= 0)
            buffer_consume(&call->output, (size_t)count);
        else if (errno == EAGAIN)
            return;
        else
            lose_caller(call);
    }
    buffer_truncate(&call->output, 0);
}

static void settle_debt(Call *call, bool *owed, void (*callback)(void *context))
{
    if (!*owed || call->ended)
        return;
    *owed = false;
    if (callback)
        callback(call->context);
}

static void tell_handler(Call *call)
{
    if (!call->gone && !call->ended && buffer_length(&call->body) > 0 && !call->json) {
        if (call->handler->on_body)
            call->handler->on_body(call->context, buffer_view(&call->body));
        buffer_truncate(&call->body, 0);
    }
    if (!call->json)
        settle_debt(call, &call->owes_body_end, call->handler->on_body_end);
    call_flush(call);
    if (!call->gone && buffer_length(&call->output) == 0)
        settle_debt(call, &call->owes_drained, call->handler->on_drained);
    settle_debt(call, &call->owes_gone, call->handler->on_gone);
}

static void call_free(Call *call)
{
    LIST_REMOVE(call, link);
    event_free(call->readable);
    event_free(call->writable);
    event_free(call->timer);
    event_free(call->turn);
    fd_close(&call->fd);
    http1_reader_free(&call->reader);
    head_free(&call->head);
    buffer_free(&call->raw_head);
    buffer_wipe(&call->body);
    buffer_free(&call->output);
    buffer_wipe(&call->tree.texts);
    json_tree_free(&call->tree);
    for (size_t i = 0; i < call->query_count; i++)
        free(call->query_values[i]);
    free(call->query_values);
    free(call);
}

static void wait_for_more(Call *call)
{
    bool sending = buffer_length(&call->output) > 0;
    if (wants_input(call))
        event_add(call->readable, NULL);
    else
        event_del(call->readable);
    if (sending)
        event_add(call->writable, NULL);
    if (call->ended && !sending)
        shutdown(call->fd, SHUT_WR);

    if (call->waiting_route || (call->ended && !sending))
        timer_set(call->timer, SILENCE_TIME);
    else if (!wants_input(call) && !call->gone)
        timer_set(call->timer, HELD_CHECK_TIME);
    else if (call->has_head)
        evtimer_del(call->timer);
}

static void on_turn(UNUSED int fd, UNUSED short what, void *context)
{
    Call *call = context;
    call_flush(call);
    if (call->gone && (!call->has_head || call->waiting_route))
        call->ended = true;
    if (call->waiting_route && !call->ended)
        call_gather_json(call);
    if (call->handler)
        tell_handler(call);
    bool is_over = call->gone || (call->body_is_whole && buffer_length(&call->output) == 0);
    if (call->ended && is_over)
        call_free(call);
    else
        wait_for_more(call);
}

static void on_readable(int fd, short what, void *context)
{
    Call *call = context;
    if (!call->has_head && !call->ended) {
        read_head(call);
        if (call->has_head)
            call->calls->on_call(call->calls->context, call);
    } else if (wants_input(call)) {
        read_on(call);
    }
    on_turn(fd, what, call);
}

static void on_timer(int fd, short what, void *context)
{
    Call *call = context;
    if (call->ended || call_is_abandoned(call))
        lose_caller(call);
    else if (!call->has_head || call->waiting_route)
        call_refuse(call, 408, "timeout", &(Error){"the rest of the request did not come"});
    on_turn(fd, what, call);
}

void call_wake(Call *call)
{
    event_active(call->turn, EV_TIMEOUT, 0);
}

void call_invite_body(Call *call)
{
    if (call->expects_continue && !call->body_is_whole && !call->answering)
        buffer_add(&call->output, VIEW("HTTP/1.1 100 Continue\r\n\r\n"));
    call->expects_continue = false;
    call_wake(call);
}

void call_attend(Call *call, const CallHandler *handler, void *context)
{
    call->handler = handler;
    call->context = context;
    call_invite_body(call);
}

void call_hold_body(Call *call, bool held)
{
    call->held = held;
    call_wake(call);
}

int call_connection(const Call *call)
{
    return call->fd;
}

View call_raw_head(const Call *call)
{
    return buffer_view(&call->raw_head);
}

void call_let_go(Call *call)
{
    event_del(call->readable);
    event_del(call->writable);
    call->ended = call->gone = true;
    call_wake(call);
}

void call_pass(Call *call, Channel *channel, uint8_t frame_type)
{
    call_let_go(call);
    buffer_add(channel_begin(channel, frame_type), call_raw_head(call));
    channel_send_with_fd(channel, fd_take(&call->fd));
}

bool call_is_from_owner(const Call *call)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(call->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

bool call_is_abandoned(const Call *call)
{
    struct pollfd socket = {.fd = call->fd, .events = POLLRDHUP};
    return call->gone || poll(&socket, 1, 0) > 0;
}

Calls *calls_new(struct event_base *base, void (*on_call)(void *context, Call *call), void *context)
{
    Calls *calls = NEW(Calls);
    *calls = (Calls){.base = base, .on_call = on_call, .context = context};
    return calls;
}

void calls_take(Calls *calls, int fd, View head)
{
    static const Http1Handler HANDLER = {on_head, on_body, on_end};
    Call *call = NEW(Call);
    *call = (Call){
        .calls = calls,
        .fd = fd,
        .readable = allocated(event_new(calls->base, fd, EV_READ | EV_PERSIST, on_readable, call)),
        .writable = allocated(event_new(calls->base, fd, EV_WRITE, on_turn, call)),
        .timer = allocated(evtimer_new(calls->base, on_timer, call)),
        .turn = allocated(evtimer_new(calls->base, on_turn, call)),
    };
    LIST_INSERT_HEAD(&calls->all, call, link);
    http1_reader_init(&call->reader, HTTP_REQUEST, &HEAD_LIMITS, &HANDLER, call);
    timer_set(call->timer, HEAD_TIME);
    call_wake(call);
    parse_head(call, head);
    if (call->has_head)
        calls->on_call(calls->context, call);
}

Call *calls_next_unserved(Calls *calls)
{
    Call *call = LIST_FIRST(&calls->all);
    while (call && (!call->waiting_route || call->ended))
        call = LIST_NEXT(call, link);
    return call;
}

static bool has_answers_under_way(const Calls *calls)
{
    for (const Call *call = LIST_FIRST(&calls->all); call; call = LIST_NEXT(call, link))
        if (call->ended)
            return true;
    return false;
}

void calls_finish(Calls *calls)
{
    struct event *deadline = timer_new_deadline(calls->base, FINISH_TIME);
    while (evtimer_pending(deadline, NULL) && has_answers_under_way(calls))
        event_base_loop(calls->base, EVLOOP_ONCE);
    event_free(deadline);
    for (Call *call = LIST_FIRST(&calls->all), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        call_free(call);
    }
    free(calls);
}
