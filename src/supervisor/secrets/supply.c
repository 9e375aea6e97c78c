#include "supervisor/secrets/supply.h"

#include <stdlib.h>

#include "base/memory.h"
#include "supervisor/timer.h"

#define SHORTEST_PAUSE (250 * MILLISECOND)
#define LONGEST_RETRY_PAUSE (30 * SECOND)
#define LONGEST_HEAD_START (5 * MINUTE)

/*
 * A guest can make an origin say no as often as it likes. Some doubts are in reserve, so that a
 * stray 401 does not hide a change that follows it.
 */
#define DOUBT_INTERVAL (10 * SECOND)
enum { SPARE_DOUBTS = 2 };

static void schedule(struct event *timer, Microseconds delay)
{
    if (delay > 0)
        timer_set(timer, delay);
    else
        evtimer_del(timer);
}

/* Always the last thing done, because the owner may call back. */
static void announce(Supply *supply, SecretState state, SupplyNews news)
{
    supply->state = state;
    supply->spec.on_news(supply->spec.context, supply, news);
}

void supply_fetch(Supply *supply)
{
    if (supply->is_fetching)
        return;
    supply->is_fetching = true;
    evtimer_del(supply->due);
    supply->kind->fetch(supply);
}

void supply_hold(Supply *supply)
{
    if (supply->state != SECRET_PENDING)
        announce(supply, SECRET_PENDING, SUPPLY_QUIET);
}

void supply_doubt(Supply *supply)
{
    Microseconds now = clock_steady();
    if (supply->state != SECRET_READY || now < supply->next_doubt - SPARE_DOUBTS * DOUBT_INTERVAL)
        return;
    supply->next_doubt = MAX(supply->next_doubt, now) + DOUBT_INTERVAL;
    supply_hold(supply);
    supply_fetch(supply);
}

static Microseconds sooner(const Supply *supply, Microseconds pause)
{
    return supply->refresh ? MIN(pause, supply->refresh) : pause;
}

void supply_fail(Supply *supply, const Error *error)
{
    bool is_new = supply->failures == 0 || strcmp(supply->fault.message, error->message) != 0;
    Microseconds pause = MIN(SHORTEST_PAUSE << MIN(supply->failures, 8U), LONGEST_RETRY_PAUSE);
    supply->failures++;
    supply->fault = *error;
    supply->is_fetching = false;
    schedule(supply->due, sooner(supply, pause));
    /* What came with a date is good until then. Anything else may have been revoked. */
    bool still_lasts = evtimer_pending(supply->expiry, NULL);
    announce(supply, still_lasts ? SECRET_READY : SECRET_FAILED,
             is_new ? SUPPLY_FAILED : SUPPLY_QUIET);
}

static Microseconds time_to_renewal(Microseconds lifetime)
{
    return MAX(lifetime - MIN(lifetime / 3, LONGEST_HEAD_START), SHORTEST_PAUSE);
}

void supply_deliver(Supply *supply, Value *value)
{
    Microseconds lifetime = value->expires ? value->expires - clock_wall() : 0;
    if (value->expires && lifetime <= 0) {
        Error error;
        fail(&error, "%s gives a secret that has expired", supply->subject);
        value_wipe(value);
        supply_fail(supply, &error);
        return;
    }
    SupplyNews news = !value_equals(value, &supply->value) ? SUPPLY_CHANGED
                      : supply->failures > 0               ? SUPPLY_RECOVERED
                                                           : SUPPLY_QUIET;
    value_wipe(&supply->value);
    supply->value = *value;
    *value = (Value){0};
    supply->failures = 0;
    supply->is_fetching = false;
    schedule(supply->expiry, lifetime);
    schedule(supply->due, lifetime ? sooner(supply, time_to_renewal(lifetime)) : supply->refresh);
    announce(supply, SECRET_READY, news);
}

void supply_deliver_bytes(Supply *supply, View bytes)
{
    AUTO_VALUE Value value = {0};
    Error error;
    if (value_parse(bytes, supply->spec.rule, supply->subject, &value, &error))
        supply_deliver(supply, &value);
    else
        supply_fail(supply, &error);
}

static void on_due(UNUSED int fd, UNUSED short what, void *supply)
{
    supply_fetch(supply);
}

static void on_expiry(UNUSED int fd, UNUSED short what, void *supply)
{
    supply_hold(supply);
    supply_fetch(supply);
}

void *supply_new(size_t size, const SupplyKind *kind, SupplySpec spec, const char *subject)
{
    Supply *supply = allocate(1, size);
    supply->kind = kind;
    supply->spec = spec;
    supply->subject = string_copy(view_of(subject));
    supply->state = SECRET_PENDING;
    supply->due = allocated(evtimer_new(spec.base, on_due, supply));
    supply->expiry = allocated(evtimer_new(spec.base, on_expiry, supply));
    return supply;
}

void supply_free(Supply *supply)
{
    if (!supply)
        return;
    supply->kind->release(supply);
    event_free(supply->due);
    event_free(supply->expiry);
    value_wipe(&supply->value);
    free(supply->subject);
    free(supply);
}
