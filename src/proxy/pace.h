/*
 * Lookups, refusals and connections that carry nothing cost a guest far less than they cost the
 * sidecar, the supervisor and the disk. So each has a price in time, and a guest that spends faster
 * than time passes makes its own sidecar wait. Requests that are allowed are free.
 */
#pragma once

#include "base/clock.h"

/* A lookup, a refused packet or a refused request. */
#define PRICE_OF_RECORD (SECOND / 10000)
/* A connection that is refused or left unused, for which a certificate may have been signed. */
#define PRICE_OF_CONNECTION (SECOND / 500)

#define PACE_CREDIT SECOND /* so that bursts cost nothing */
#define PACE_SHORTEST_WAIT (10 * MILLISECOND)
#define PACE_LONGEST_WAIT (200 * MILLISECOND)

/* `(Pace){0}` has spent nothing. */
typedef struct {
    Microseconds spent; /* since it was last settled */
    Microseconds paid_until;
} Pace;

static inline void pace_charge(Pace *pace, Microseconds price)
{
    pace->spent += price;
}

/* How long to wait from `now`, which is steady time. What is owed beyond that is forgiven. */
Microseconds pace_settle(Pace *pace, Microseconds now);
