#include "proxy/pace.h"

#include "unit.h"

#define START (1000 * SECOND)

static Microseconds spend(Pace *pace, Microseconds price, Microseconds now)
{
    pace_charge(pace, price);
    return pace_settle(pace, now);
}

TEST(a_burst_is_free_and_what_follows_it_waits)
{
    Pace pace = {0};
    ck_assert_int_eq(spend(&pace, PACE_CREDIT, START), 0);
    ck_assert_int_eq(spend(&pace, PACE_SHORTEST_WAIT - 1, START), 0);
    ck_assert_int_eq(spend(&pace, 1, START), PACE_SHORTEST_WAIT);
    ck_assert_int_eq(spend(&pace, 0, START), 0);
}

TEST(a_flood_gets_ten_thousand_records_a_second)
{
    Pace pace = {0};
    Microseconds now = START;
    for (int i = 0; i < 110000; i++)
        now += spend(&pace, PRICE_OF_RECORD, now);
    ck_assert_int_eq(now - START, 10 * SECOND);
}

TEST(no_debt_outlasts_one_wait_and_rest_restores_the_credit)
{
    Pace pace = {0};
    ck_assert_int_eq(spend(&pace, MINUTE, START), PACE_LONGEST_WAIT);
    ck_assert_int_eq(spend(&pace, PACE_CREDIT, START + PACE_LONGEST_WAIT + PACE_CREDIT), 0);
}
