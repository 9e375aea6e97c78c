#include "proxy/agent/agent_relay.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/agent_protocol.h"
#include "unit.h"

#define READY "\1\0\0\0\0"
#define OUTPUT "\3\0\0\0\13\0\0\0\1\0\0\0\0\2hi"
#define CUT_OFF "\2\0\0\0\37\0\0\0\33it sent a malformed message"

typedef struct {
    struct event_base *base;
    AgentRelay *relay;
    int agent, supervisor;
} Rig;

static Relaying pass_all(UNUSED void *context, UNUSED const AgentReport *report)
{
    return RELAY_PASS;
}

static Rig rig_new(void)
{
    int guest[2], host[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, guest), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, host), 0);
    struct event_base *base = event_base_new();
    return (Rig){base, agent_relay_new(base, guest[0], host[0], pass_all, NULL), guest[1], host[1]};
}

static void rig_free(Rig *rig)
{
    agent_relay_free(rig->relay);
    event_base_free(rig->base);
    close(rig->agent);
    close(rig->supervisor);
}
#define AUTO_RIG __attribute__((cleanup(rig_free)))

/* Returns how much the relay would take. */
static size_t offer(const Rig *rig, int fd, View bytes)
{
    ssize_t count = send(fd, bytes.data, bytes.length, MSG_NOSIGNAL);
    event_base_loop(rig->base, EVLOOP_NONBLOCK);
    return count > 0 ? (size_t)count : 0;
}

/* Adds all that has arrived to `out`, and says whether the stream has ended. */
static bool collect(const Rig *rig, int fd, Buffer *out)
{
    for (;;) {
        event_base_loop(rig->base, EVLOOP_NONBLOCK);
        ssize_t count = read(fd, buffer_reserve(out, AGENT_CHUNK), AGENT_CHUNK);
        if (count <= 0)
            return count == 0 || errno != EAGAIN;
        buffer_commit(out, (size_t)count);
    }
}

TEST(a_report_passes_only_once_it_is_whole)
{
    AUTO_RIG Rig rig = rig_new();
    AUTO_BUFFER Buffer heard = {0};
    View report = VIEW(OUTPUT);
    for (size_t i = 0; i < report.length; i++) {
        ck_assert(!collect(&rig, rig.supervisor, &heard));
        ck_assert_uint_eq(buffer_length(&heard), 0);
        offer(&rig, rig.agent, (View){report.data + i, 1});
    }
    ck_assert(!collect(&rig, rig.supervisor, &heard));
    ck_assert(view_equals(buffer_view(&heard), report));
}

TEST_ROWS(a_bad_frame_is_replaced_by_a_failure_and_ends_both_sides, 3)
{
    const View streams[] = {
        VIEW(READY "\77\0\0\0\0" READY),
        VIEW(READY "\1\0\0\0\1x" READY),
        VIEW(READY "\3\377\377\377\377"),
    };
    AUTO_RIG Rig rig = rig_new();
    AUTO_BUFFER Buffer heard = {0};
    offer(&rig, rig.agent, streams[row]);
    ck_assert(collect(&rig, rig.supervisor, &heard));
    ck_assert(view_equals(buffer_view(&heard), VIEW(READY CUT_OFF)));
    ck_assert(collect(&rig, rig.agent, &heard));
}

TEST(the_last_whole_reports_of_an_agent_that_has_gone_arrive)
{
    AUTO_RIG Rig rig = rig_new();
    AUTO_BUFFER Buffer heard = {0};
    View last = VIEW(OUTPUT "\3\0");
    ck_assert_int_eq(write(rig.agent, last.data, last.length), last.length);
    shutdown(rig.agent, SHUT_RDWR);
    offer(&rig, rig.supervisor, VIEW("an order"));
    ck_assert(collect(&rig, rig.supervisor, &heard));
    ck_assert(view_equals(buffer_view(&heard), VIEW(OUTPUT)));
}

TEST_ROWS(a_side_that_does_not_read_holds_the_other_up_and_loses_nothing, 2)
{
    AUTO_RIG Rig rig = rig_new();
    int from = row ? rig.agent : rig.supervisor, to = row ? rig.supervisor : rig.agent;
    AUTO_BUFFER Buffer flood = {0};
    while (buffer_length(&flood) < 8 * MIB)
        buffer_add(&flood, VIEW(OUTPUT));
    size_t sent = 0, before = buffer_total_capacity();
    for (size_t count; (count = offer(&rig, from, view_after(buffer_view(&flood), sent))) > 0;)
        sent += count;
    ck_assert_uint_lt(sent, buffer_length(&flood));
    ck_assert_uint_le(buffer_total_capacity() - before, 512 * KIB);

    AUTO_BUFFER Buffer heard = {0};
    while (buffer_length(&heard) < buffer_length(&flood)) {
        sent += offer(&rig, from, view_after(buffer_view(&flood), sent));
        ck_assert(!collect(&rig, to, &heard));
    }
    ck_assert(view_equals(buffer_view(&heard), buffer_view(&flood)));
}
