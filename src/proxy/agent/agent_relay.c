#include "proxy/agent/agent_relay.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"

/* A side is not read while this much of what it sent is waiting for the other. */
#define QUEUE_LIMIT (2 * AGENT_CHUNK)

typedef struct {
    AgentRelay *relay;
    int from, to;
    struct event *readable, *writable;
    Buffer queue;
    bool ended, is_held;
} Direction;

struct AgentRelay {
    Direction orders, reports;
    Buffer unchecked; /* of the reports */
    RelayHearer *hear;
    void *context;
};

static void end_direction(Direction *direction)
{
    direction->ended = true;
    event_del(direction->readable);
}

/* The supervisor hears why, in the place of the offending frame. */
static void cut_off(Direction *reports)
{
    end_direction(reports);
    shutdown(reports->from, SHUT_RDWR);
    size_t mark = wire_begin(&reports->queue, REPORT_FAILED);
    wire_text(&reports->queue, VIEW("it sent a malformed message"));
    wire_end(&reports->queue, mark);
}

/* False when the next report has not come, or must not be taken. */
static bool check_next(AgentRelay *relay)
{
    View all = buffer_view(&relay->unchecked), rest = all;
    Frame frame;
    AgentReport report;
    FrameStatus status = wire_next(&rest, AGENT_REPORT_LIMIT, &frame);
    if (status == FRAME_PARTIAL)
        return false;
    if (status != FRAME_WHOLE || !agent_report_parse(frame, &report)) {
        cut_off(&relay->reports);
        return false;
    }
    Relaying relaying = relay->hear(relay->context, &report);
    relay->reports.is_held = relaying == RELAY_HOLD;
    if (relaying == RELAY_PASS)
        buffer_add(&relay->reports.queue, view_first(all, all.length - rest.length));
    if (relaying != RELAY_HOLD)
        buffer_consume(&relay->unchecked, all.length - rest.length);
    return relaying != RELAY_HOLD;
}

static void check_reports(AgentRelay *relay)
{
    while (check_next(relay))
        continue;
    if (buffer_length(&relay->unchecked) == 0)
        buffer_free(&relay->unchecked);
}

static void pass_on(Direction *direction)
{
    View queued = buffer_view(&direction->queue);
    ssize_t count = 0;
    if (queued.length > 0)
        count = send(direction->to, queued.data, queued.length, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) {
        buffer_consume(&direction->queue, (size_t)count);
    } else if (count < 0 && errno != EAGAIN) {
        /* What that side said before it went, the other direction still delivers. */
        buffer_free(&direction->queue);
        end_direction(direction);
    }

    if (buffer_length(&direction->queue) > 0)
        event_add(direction->writable, NULL);
    else if (direction->ended)
        shutdown(direction->to, SHUT_WR);
    if (direction->ended || direction->is_held || buffer_length(&direction->queue) >= QUEUE_LIMIT)
        event_del(direction->readable);
    else
        event_add(direction->readable, NULL);
    if (buffer_length(&direction->queue) == 0)
        buffer_free(&direction->queue);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *direction)
{
    pass_on(direction);
}

static void on_readable(int fd, UNUSED short what, void *context)
{
    Direction *direction = context;
    bool is_reports = direction == &direction->relay->reports;
    Buffer *input = is_reports ? &direction->relay->unchecked : &direction->queue;
    ssize_t count = recv(fd, buffer_reserve(input, AGENT_CHUNK), AGENT_CHUNK, MSG_DONTWAIT);
    if (count > 0) {
        buffer_commit(input, (size_t)count);
        if (is_reports)
            check_reports(direction->relay);
    } else if (count == 0 || errno != EAGAIN) {
        end_direction(direction);
    }
    pass_on(direction);
}

void agent_relay_resume(AgentRelay *relay)
{
    relay->reports.is_held = false;
    if (!relay->reports.ended)
        check_reports(relay);
    pass_on(&relay->reports);
}

static void open_direction(AgentRelay *relay, Direction *direction, struct event_base *base,
                           int from, int to)
{
    *direction = (Direction){
        .relay = relay,
        .from = from,
        .to = to,
        .readable = allocated(event_new(base, from, EV_READ | EV_PERSIST, on_readable, direction)),
        .writable = allocated(event_new(base, to, EV_WRITE, on_writable, direction)),
    };
    event_add(direction->readable, NULL);
}

static void free_direction(Direction *direction)
{
    event_free(direction->readable);
    event_free(direction->writable);
    buffer_free(&direction->queue);
}

AgentRelay *agent_relay_new(struct event_base *base, int agent, int supervisor, RelayHearer *hear,
                            void *context)
{
    AgentRelay *relay = NEW(AgentRelay);
    relay->hear = hear;
    relay->context = context;
    open_direction(relay, &relay->orders, base, supervisor, agent);
    open_direction(relay, &relay->reports, base, agent, supervisor);
    return relay;
}

void agent_relay_free(AgentRelay *relay)
{
    if (!relay)
        return;
    free_direction(&relay->orders);
    free_direction(&relay->reports);
    buffer_free(&relay->unchecked);
    close(relay->orders.from);
    close(relay->reports.from);
    free(relay);
}
