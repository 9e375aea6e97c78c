#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/memory.h"
#include "unit.h"

enum { FRAMES = 60, FILLER = 100 * KIB };

typedef struct {
    Channel *channel;
    uint8_t received;
    bool closed;
    Error error;
} Peer;

/* Every third frame brings a pipe that holds the frame's own number. */
static bool on_frame(void *context, Frame *frame, UNUSED Error *error)
{
    Peer *peer = context;
    ck_assert_uint_eq(frame->type, peer->received++);
    if (frame->type % 3 == 0) {
        int fd = channel_take_fd(peer->channel);
        uint8_t number = UINT8_MAX;
        ck_assert_int_eq(read(fd, &number, 1), 1);
        ck_assert_uint_eq(number, frame->type);
        close(fd);
    }
    return true;
}

static void on_close(void *context, const Error *error)
{
    Peer *peer = context;
    peer->closed = true;
    if (error)
        peer->error = *error;
}

static const ChannelHandler HANDLER = {on_frame, on_close, FILLER, .accepts_fds = true};

static struct event_base *join(Peer *a, Peer *b)
{
    struct event_base *base = event_base_new();
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    a->channel = channel_new(base, pair[0], &HANDLER, a);
    b->channel = channel_new(base, pair[1], &HANDLER, b);
    return base;
}

static void part(struct event_base *base, Peer *a, Peer *b)
{
    channel_free(a->channel);
    channel_free(b->channel);
    event_base_free(base);
}

TEST(descriptors_arrive_with_their_frames_behind_a_backlog)
{
    Peer sender = {0}, receiver = {0};
    struct event_base *base = join(&sender, &receiver);
    AUTO_FREE char *filler = allocate(FILLER, 1);
    for (int i = 0; i < FRAMES; i++) {
        uint8_t number = (uint8_t)i;
        buffer_add(channel_begin(sender.channel, number), (View){filler, i % 2 ? FILLER : 0});
        int ends[2];
        if (number % 3 != 0) {
            channel_send(sender.channel);
            continue;
        }
        ck_assert(pipe(ends) == 0 && write(ends[1], &number, 1) == 1 && close(ends[1]) == 0);
        channel_send_with_fd(sender.channel, ends[0]);
    }
    ck_assert_uint_gt(channel_backlog(sender.channel), 0);
    while (receiver.received < FRAMES)
        event_base_loop(base, EVLOOP_ONCE);
    ck_assert(!receiver.closed);
    part(base, &sender, &receiver);
}

TEST(a_frame_over_the_limit_closes_the_channel)
{
    Peer sender = {0}, receiver = {0};
    struct event_base *base = join(&sender, &receiver);
    AUTO_FREE char *filler = allocate(FILLER + 1, 1);
    buffer_add(channel_begin(sender.channel, 1), (View){filler, FILLER + 1});
    channel_send(sender.channel);
    while (!receiver.closed)
        event_base_loop(base, EVLOOP_ONCE);
    assert_contains(receiver.error.message, "longer than the limit");
    ck_assert_uint_eq(receiver.received, 0);
    part(base, &sender, &receiver);
}

TEST(a_peer_that_only_stops_sending_has_not_hung_up)
{
    Peer peer = {0};
    struct event_base *base = event_base_new();
    int pair[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    peer.channel = channel_new(base, pair[0], &HANDLER, &peer);
    shutdown(pair[1], SHUT_WR);
    event_base_loop(base, EVLOOP_ONCE);
    ck_assert(peer.closed && !channel_is_hung_up(peer.channel));
    close(pair[1]);
    ck_assert(channel_is_hung_up(peer.channel));
    channel_free(peer.channel);
    event_base_free(base);
}
