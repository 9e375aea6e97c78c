#include "proxy/loop.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"

#define SWEEP_INTERVAL (250 * MILLISECOND)
#define LARGEST_SPARE (4 * LOOP_READ_SIZE)
#define QUIET_TIME SECOND

/* See let_work_gather. */
#define HURRIED_TURNS (2 * MILLISECOND)
#define BULKY_TURN (16 * KIB)
#define LONG_STREAK MIB
enum { CROWD = 8, CROWD_PAUSE_MICROSECONDS = 80, STREAK_PAUSE_MICROSECONDS = 500 };

static void expire_timeouts(Loop *loop)
{
    Timeout *timeout;
    LIST_FOREACH (timeout, &loop->timeouts, link) {
        if (loop->stopping || loop->now - timeout->last_activity >= timeout->span) {
            timeout->expired = true;
            task_schedule(loop, timeout->task);
        }
    }
}

static void plan_sweep(Loop *loop)
{
    struct timeval interval = clock_timeval(SWEEP_INTERVAL);
    if ((!LIST_EMPTY(&loop->timeouts) || loop->untidy) && !evtimer_pending(loop->sweep, NULL))
        evtimer_add(loop->sweep, &interval);
}

/* A sandbox is mostly idle, and should then not hold what its last download needed. */
static void give_memory_back(Loop *loop)
{
    while (loop->spare_count > 0)
        buffer_free(&loop->spares[--loop->spare_count]);
    free(loop->scratch);
    malloc_trim(0);
    loop->scratch = reallocate(NULL, LOOP_READ_SIZE, 1);
    loop->untidy = false;
}

static void on_sweep(UNUSED int fd, UNUSED short what, void *context)
{
    Loop *loop = context;
    loop->now = clock_steady();
    expire_timeouts(loop);
    if (loop->untidy && loop->now - loop->last_input >= QUIET_TIME)
        give_memory_back(loop);
}

void loop_init(Loop *loop)
{
    *loop = (Loop){
        .base = allocated(event_base_new()),
        .now = clock_steady(),
        .buffer_limit = UINT64_MAX,
        .scratch = reallocate(NULL, LOOP_READ_SIZE, 1),
    };
    TAILQ_INIT(&loop->tasks);
    TAILQ_INIT(&loop->deferred);
    loop->sweep = allocated(evtimer_new(loop->base, on_sweep, loop));
}

static void schedule_deferred(Loop *loop)
{
    for (Task *task; (task = TAILQ_FIRST(&loop->deferred));) {
        task_cancel(task);
        task_schedule(loop, task);
    }
}

static void run_tasks(Loop *loop)
{
    for (Task *task; (task = TAILQ_FIRST(&loop->tasks));) {
        task_cancel(task);
        task->run(task->context);
    }
}

/*
 * With a wake-up for each little thing, most of the time goes on system calls and acknowledgements.
 * So when turns come fast, because many requests are under way or a long body is, a pause far
 * shorter than a network's delay lets more share the next turn. A lone request never meets it.
 */
static void let_work_gather(Loop *loop)
{
    loop->streak = loop->received >= BULKY_TURN ? loop->streak + loop->received : 0;
    long pause = loop->streak >= LONG_STREAK    ? STREAK_PAUSE_MICROSECONDS
                 : loop->request_count >= CROWD ? CROWD_PAUSE_MICROSECONDS
                                                : 0;
    bool keeps_up = loop->received < loop_read_size(loop);
    if (pause && keeps_up && clock_steady() - loop->previous_turn < HURRIED_TURNS)
        nanosleep(&(struct timespec){.tv_nsec = 1000 * pause}, NULL);
}

void loop_turn(Loop *loop, bool wait)
{
    plan_sweep(loop);
    let_work_gather(loop);
    loop->previous_turn = loop->now;
    loop->received = 0;
    wait &= TAILQ_EMPTY(&loop->deferred);
    event_base_loop(loop->base, wait ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    loop->now = clock_steady();
    schedule_deferred(loop);
    run_tasks(loop);
    if (loop->received > 0) {
        loop->last_input = loop->now;
        loop->untidy = true;
    }
}

void loop_stop(Loop *loop)
{
    loop->stopping = true;
    while (!LIST_EMPTY(&loop->timeouts)) {
        expire_timeouts(loop);
        schedule_deferred(loop);
        run_tasks(loop);
    }
}

static void enqueue(struct Tasks *queue, Task *task)
{
    if (task->queue)
        return;
    TAILQ_INSERT_TAIL(queue, task, link);
    task->queue = queue;
}

void task_schedule(Loop *loop, Task *task)
{
    enqueue(&loop->tasks, task);
}

void task_defer(Loop *loop, Task *task)
{
    enqueue(&loop->deferred, task);
}

void task_cancel(Task *task)
{
    if (task->queue)
        TAILQ_REMOVE(task->queue, task, link);
    task->queue = NULL;
}

void waiter_join(Waiters *waiters, Waiter *waiter, Task *task)
{
    waiter_leave(waiter);
    waiter->task = task;
    LIST_INSERT_HEAD(waiters, waiter, link);
}

void waiter_leave(Waiter *waiter)
{
    if (waiter->task)
        LIST_REMOVE(waiter, link);
    waiter->task = NULL;
}

void waiters_wake(Loop *loop, Waiters *waiters)
{
    for (Waiter *waiter = LIST_FIRST(waiters), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        task_schedule(loop, waiter->task);
        waiter_leave(waiter);
    }
}

void timeout_set(Loop *loop, Timeout *timeout, Task *task, Microseconds span)
{
    if (!timeout->task)
        LIST_INSERT_HEAD(&loop->timeouts, timeout, link);
    timeout->task = task;
    timeout->span = span;
    timeout->last_activity = loop->now;
    timeout->expired = false;
}

void timeout_clear(Timeout *timeout)
{
    if (timeout->task)
        LIST_REMOVE(timeout, link);
    timeout->task = NULL;
}

void loop_lend(Loop *loop, Buffer *buffer)
{
    if (!buffer->storage && loop->spare_count > 0)
        *buffer = loop->spares[--loop->spare_count];
}

void loop_reclaim_if_empty(Loop *loop, Buffer *buffer)
{
    if (!buffer->storage || buffer_length(buffer) > 0)
        return;
    if (loop->spare_count == COUNT(loop->spares) || buffer->capacity > LARGEST_SPARE ||
        loop_memory_is_tight(loop)) {
        buffer_free(buffer);
        return;
    }
    loop->spares[loop->spare_count++] = *buffer;
    *buffer = (Buffer){0};
}
