#include "proxy/pace.h"

Microseconds pace_settle(Pace *pace, Microseconds now)
{
    if (pace->spent == 0)
        return 0;
    Microseconds owed = MAX(pace->paid_until - now, -PACE_CREDIT) + pace->spent;
    owed = MIN(owed, PACE_LONGEST_WAIT);
    *pace = (Pace){.paid_until = now + owed};
    return owed >= PACE_SHORTEST_WAIT ? owed : 0;
}
