#include "supervisor/commands/strikes.h"

static bool disk_is_full(const Strikes *strikes)
{
    return strikes->host.disk_is_full || strikes->guest_disk_is_full;
}

static void count(Strikes *strikes, Supply supply, bool struck, Microseconds now)
{
    strikes->counts.of[supply] += struck;
    if (struck && !strikes->since[supply])
        strikes->since[supply] = now;
}

static void count_disk(Strikes *strikes, bool was_full, Microseconds now)
{
    count(strikes, SUPPLY_DISK, !was_full && disk_is_full(strikes), now);
    if (!disk_is_full(strikes))
        strikes->since[SUPPLY_DISK] = 0;
}

void strikes_hear_host(Strikes *strikes, Strain strain, Microseconds now)
{
    bool was_full = disk_is_full(strikes);
    count(strikes, SUPPLY_MEMORY, strain.memory_kills > strikes->host.memory_kills, now);
    count(strikes, SUPPLY_PROCESSES, strain.refused_forks > strikes->host.refused_forks, now);
    strikes->host = strain;
    count_disk(strikes, was_full, now);
}

void strikes_hear_guest(Strikes *strikes, Supplies struck, Microseconds now)
{
    bool was_full = disk_is_full(strikes);
    count(strikes, SUPPLY_MEMORY, struck & SUPPLY_BIT(SUPPLY_MEMORY), now);
    count(strikes, SUPPLY_PROCESSES, struck & SUPPLY_BIT(SUPPLY_PROCESSES), now);
    strikes->guest_disk_is_full = struck & SUPPLY_BIT(SUPPLY_DISK);
    count_disk(strikes, was_full, now);
}

Supplies strikes_after(const Strikes *strikes, StrikeCounts earlier)
{
    Supplies struck = 0;
    for (Supply supply = 0; supply < SUPPLY_COUNT; supply++)
        if (strikes->counts.of[supply] > earlier.of[supply])
            struck |= SUPPLY_BIT(supply);
    return struck;
}

bool strikes_take_overdue(Strikes *strikes, Supply supply, Microseconds now)
{
    Microseconds *since = &strikes->since[supply];
    if (supply == SUPPLY_MEMORY || !*since || now - *since < STRAIN_GRACE)
        return false;
    *since = 0;
    return true;
}
