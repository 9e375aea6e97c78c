/*
 * The sidecar's loop: libevent says which sockets are ready, and then tasks run until none is left.
 *
 * One rule keeps the proxy free of re-entrancy. A connection reads, parses and frees itself only
 * in its own task. Whoever else has something for it adds to its buffers and schedules that task,
 * which also joins all that one turn produces into a single write.
 */
#pragma once

#include <event2/event.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/clock.h"

typedef struct Task {
    void (*run)(void *context);
    void *context;
    struct Tasks *queue; /* NULL unless it is scheduled */
    TAILQ_ENTRY(Task) link;
} Task;

/* A task's place among those that wait for one thing. Zeroed, each is empty. */
typedef struct Waiter {
    Task *task; /* NULL unless it is waiting */
    LIST_ENTRY(Waiter) link;
} Waiter;

typedef LIST_HEAD(, Waiter) Waiters;

/* Schedules `task` after `span` without activity. It is coarse, and costs next to nothing. */
typedef struct Timeout {
    Task *task; /* NULL while it is not set */
    Microseconds span, last_activity;
    bool expired;
    LIST_ENTRY(Timeout) link;
} Timeout;

enum { LOOP_READ_SIZE = 512 * KIB, MOST_WIDE_STREAMS = 16 };

typedef struct {
    struct event_base *base;
    Microseconds now; /* steady time, when the turn began */
    uint64_t buffer_limit;
    size_t request_count; /* that are under way */
    size_t received;      /* bytes, in this turn */
    bool stopping;        /* every timeout has expired, so that all connections end */

    TAILQ_HEAD(Tasks, Task) tasks, deferred;
    LIST_HEAD(, Timeout) timeouts;
    struct event *sweep;
    Microseconds previous_turn, last_input;
    uint64_t streak; /* bytes received in a run of turns that all brought many */
    bool untidy;     /* memory has been used since it was last given back */
    char *scratch;   /* LOOP_READ_SIZE bytes, for use within one call */
    Buffer spares[4];
    size_t spare_count;
    struct Stream *wide_origins[MOST_WIDE_STREAMS]; /* with gaps: see stream.c */
    struct Stream *wide_guests[MOST_WIDE_STREAMS];
} Loop;

void loop_init(Loop *loop);

/* Waits for events if `wait` is set, and runs the tasks that follow from them. */
void loop_turn(Loop *loop, bool wait);
void loop_stop(Loop *loop);

void task_schedule(Loop *loop, Task *task);
void task_cancel(Task *task);

/* Schedules it for the next turn and no sooner, so that long work lets every socket be served. */
void task_defer(Loop *loop, Task *task);

void waiter_join(Waiters *waiters, Waiter *waiter, Task *task);
void waiter_leave(Waiter *waiter);
void waiters_wake(Loop *loop, Waiters *waiters);

void timeout_set(Loop *loop, Timeout *timeout, Task *task, Microseconds span);
void timeout_clear(Timeout *timeout);

/* Idle connections hold no storage: they borrow it, still warm in the cache, and give it back. */
void loop_lend(Loop *loop, Buffer *buffer);
void loop_reclaim_if_empty(Loop *loop, Buffer *buffer);

/* When memory is tight, streams move little at a time. When it is exhausted, work is refused. */
static inline bool loop_memory_is_tight(const Loop *loop)
{
    return buffer_total_capacity() > loop->buffer_limit / 4;
}

static inline size_t loop_read_size(const Loop *loop)
{
    size_t share = loop_memory_is_tight(loop) ? 0 : loop->buffer_limit / 32;
    return MAX(MIN(share, LOOP_READ_SIZE), 16 * KIB);
}

static inline bool loop_memory_is_exhausted(const Loop *loop)
{
    return buffer_total_capacity() > loop->buffer_limit;
}
