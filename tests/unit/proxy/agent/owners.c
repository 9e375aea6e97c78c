#include "proxy/agent/owners.h"

#include "trace/schema.h"
#include "unit.h"

/* Like the sidecar's, these last as long as the process, and each test has its own. */
static Loop loop;
static Journal journal;
static Owners owners;
static uint64_t last_connection;

static void start(void)
{
    loop_init(&loop);
    journal_init(&journal, &loop, NULL);
    owners_init(&owners, &loop, &journal, &last_connection);
    owners.expects_claims = true;
}

/* "CONNECTION:COMMAND" or "CONNECTION:REASON" for each record. */
static void assert_records(const char *expected)
{
    AUTO_BUFFER Buffer told = {0};
    for (View rest = buffer_view(&journal.batch); rest.length > 0;) {
        Fields fields;
        ck_assert(schema_take(&rest, AUTHOR_SIDECAR, &fields, &(Error){0}));
        buffer_add_number(&told, fields_number(&fields, FIELD_CONNECTION));
        buffer_add_byte(&told, ':');
        if (fields_have(&fields, FIELD_COMMAND))
            buffer_add_number(&told, fields_number(&fields, FIELD_COMMAND));
        buffer_add(&told, fields_text(&fields, FIELD_REASON));
        buffer_add_byte(&told, ' ');
    }
    ck_assert_str_eq(buffer_string(&told), expected);
}

/* On one port: a digit is that command's claim, c a connection, o one to elsewhere, and . a wait.
 */
static const struct {
    const char *events, *records;
} ORDERS[] = {
    {"7c", "1:7 "},
    {"c7", "1:7 "},
    {"7cc8", "1:7 2:8 "},
    {"77c", "1:7 "},
    {"7o", "1:unclaimed "},
    {"7.c", "1:unclaimed "},
    {"c.7c", "1:unclaimed 2:7 "},
    {"78cc", "1:ambiguous 2:ambiguous "},
    {"cc7", "1:ambiguous 2:ambiguous "},
    {"78.9c", "1:9 "},
};

TEST_ROWS(a_connection_gets_only_the_claim_that_must_be_its_own, COUNT(ORDERS))
{
    start();
    for (const char *event = ORDERS[row].events; *event; event++) {
        Flow flow = {IPPROTO_TCP, *event == 'o' ? 2 : 1, 40000, 443};
        if (*event == '.')
            owners_expire(&owners, INT64_MAX);
        else if (*event == 'c' || *event == 'o')
            owners_connection(&owners, flow, ++last_connection);
        else
            owners_claim(&owners, flow, (uint32_t)(*event - '0'), 100);
    }
    owners_expire(&owners, INT64_MAX);
    assert_records(ORDERS[row].records);
}

TEST(the_datagrams_of_a_socket_share_a_number_until_another_claims_its_port)
{
    start();
    Flow flow = {IPPROTO_UDP, 1, 40000, 53};
    owners_claim(&owners, flow, 7, 100);
    ck_assert_uint_eq(owners_datagram(&owners, flow), 1);
    ck_assert_uint_eq(owners_datagram(&owners, flow), 1);
    owners_claim(&owners, flow, 8, 101);
    ck_assert_uint_eq(owners_datagram(&owners, flow), 0);
    assert_records("1:7 ");
}

TEST(a_flood_of_claims_is_bounded)
{
    start();
    for (uint32_t address = 0; address < 2 * OWNERS_MOST_WAITING; address++)
        owners_claim(&owners, (Flow){IPPROTO_TCP, address, 40000, 443}, 7, 100);
    ck_assert_uint_eq(owners.by_flow.count, OWNERS_MOST_WAITING);
}
