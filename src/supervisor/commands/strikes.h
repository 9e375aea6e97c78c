/*
 * How often a guest has struck each of its limits, by the host's account and the agent's together.
 * A limit is brushed by many a build that succeeds, so only strain that lasts calls for relief.
 */
#pragma once

#include "base/agent_protocol.h"
#include "base/clock.h"
#include "vmm/isolation.h"

#define STRAIN_GRACE (2 * SECOND)

typedef struct {
    uint64_t of[SUPPLY_COUNT];
} StrikeCounts;

/* `(Strikes){0}` is a guest that has struck nothing. */
typedef struct {
    StrikeCounts counts; /* for the disk, how often it has become full */
    Strain host;
    bool guest_disk_is_full;
    Microseconds since[SUPPLY_COUNT]; /* the first strike that relief has not followed; or 0 */
} Strikes;

void strikes_hear_host(Strikes *strikes, Strain strain, Microseconds now);

/* `struck` is REPORT_STRAIN's. */
void strikes_hear_guest(Strikes *strikes, Supplies struck, Microseconds now);

Supplies strikes_after(const Strikes *strikes, StrikeCounts earlier);

/* True once for each strain that has outlasted the grace. The kernel sees to memory itself. */
bool strikes_take_overdue(Strikes *strikes, Supply supply, Microseconds now) MUST_USE;
