/* Time-outs on the event loop, in weir's unit of time. */
#pragma once

#include <event2/event.h>

#include "base/clock.h"
#include "base/memory.h"

static inline void timer_do_nothing(UNUSED int fd, UNUSED short what, UNUSED void *context)
{
}

/* Adds the event with this time-out, or moves the one it has. A negative delay counts as 0. */
static inline void timer_set(struct event *event, Microseconds delay)
{
    struct timeval interval = clock_timeval(MAX(delay, 0));
    event_add(event, &interval);
}

/* For a caller that runs the loop while this is `evtimer_pending`, and then frees it. */
static inline struct event *timer_new_deadline(struct event_base *base, Microseconds delay)
{
    struct event *deadline = allocated(evtimer_new(base, timer_do_nothing, NULL));
    timer_set(deadline, delay);
    return deadline;
}
