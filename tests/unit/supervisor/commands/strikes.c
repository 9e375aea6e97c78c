#include "supervisor/commands/strikes.h"

#include "unit.h"

TEST(a_disk_is_struck_when_it_becomes_full_and_not_while_it_stays_so)
{
    Strikes strikes = {0};
    strikes_hear_host(&strikes, (Strain){.disk_is_full = true}, 1);
    ck_assert_uint_eq(strikes_after(&strikes, (StrikeCounts){0}), SUPPLY_BIT(SUPPLY_DISK));
    StrikeCounts earlier = strikes.counts;
    strikes_hear_guest(&strikes, SUPPLY_BIT(SUPPLY_DISK), 2);
    strikes_hear_host(&strikes, (Strain){.disk_is_full = true}, 3);
    ck_assert_uint_eq(strikes_after(&strikes, earlier), 0);
}

TEST_ROWS(relief_is_due_once_and_only_if_the_disk_stays_full, 2)
{
    Strikes strikes = {0};
    strikes_hear_guest(&strikes, ALL_SUPPLIES, 1);
    strikes_hear_guest(&strikes, row ? SUPPLY_BIT(SUPPLY_DISK) : 0, 2);
    ck_assert(!strikes_take_overdue(&strikes, SUPPLY_DISK, STRAIN_GRACE));
    ck_assert(strikes_take_overdue(&strikes, SUPPLY_DISK, STRAIN_GRACE + 1) == row);
    ck_assert(!strikes_take_overdue(&strikes, SUPPLY_DISK, MINUTE));
    ck_assert(!strikes_take_overdue(&strikes, SUPPLY_MEMORY, MINUTE));
    ck_assert(strikes_take_overdue(&strikes, SUPPLY_PROCESSES, MINUTE));
}
