#include "base/channel.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

#define READ_SIZE (64 * KIB)

/* A descriptor travels with the first byte of its frame. */
typedef struct {
    uint64_t position;
    int fd;
} Parcel;

struct Channel {
    int fd;
    struct event *readable, *writable;
    const ChannelHandler *handler;
    void *context;
    Buffer input, output;
    Buffer received_fds; /* a queue of int */
    Buffer parcels;      /* a queue of Parcel */
    uint64_t sent;       /* the position of the front of `output` */
    size_t frame_start, frame_mark;
    bool delivering, freed;
};

typedef union {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
} Control;

static bool peek_parcel(const Channel *channel, size_t index, Parcel *parcel)
{
    View rest = view_after(buffer_view(&channel->parcels), index * sizeof *parcel);
    if (rest.length > 0)
        memcpy(parcel, rest.data, sizeof *parcel);
    return rest.length > 0;
}

/* Secrets pass through channels. */
static void consume_and_wipe(Buffer *buffer, size_t count)
{
    explicit_bzero(buffer->storage + buffer->start, count);
    buffer_consume(buffer, count);
}

/* Sends up to the next parcel. */
static bool send_some(Channel *channel)
{
    Parcel parcel, next;
    bool carries = peek_parcel(channel, 0, &parcel) && parcel.position == channel->sent;
    struct iovec bytes = {buffer_data(&channel->output), buffer_length(&channel->output)};
    if (peek_parcel(channel, carries ? 1 : 0, &next))
        bytes.iov_len = next.position - channel->sent;

    Control control = {.room = {0}};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (carries) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &parcel.fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    ssize_t count = sendmsg(channel->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0)
        return false;
    if (carries) {
        close(parcel.fd);
        buffer_consume(&channel->parcels, sizeof parcel);
    }
    consume_and_wipe(&channel->output, (size_t)count);
    channel->sent += (size_t)count;
    return true;
}

static void flush(Channel *channel)
{
    while (buffer_length(&channel->output) > 0) {
        if (send_some(channel))
            continue;
        if (errno == EAGAIN)
            event_add(channel->writable, NULL);
        else /* The reading side finds the end, and reports it. */
            shutdown(channel->fd, SHUT_RDWR);
        return;
    }
    if (channel->output.capacity > 2 * READ_SIZE)
        buffer_free(&channel->output);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *channel)
{
    flush(channel);
}

static ssize_t receive_some(Channel *channel)
{
    Control control;
    struct iovec bytes = {buffer_reserve(&channel->input, READ_SIZE), READ_SIZE};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
    if (channel->handler->accepts_fds) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_LEN(sizeof(int));
    }
    ssize_t count = recvmsg(channel->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count <= 0)
        return count;
    buffer_commit(&channel->input, (size_t)count);

    /* One that was lost for lack of descriptors keeps its place in the queue, as -1. */
    int fd = -1;
    if (CMSG_FIRSTHDR(&message))
        memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    if (channel->handler->accepts_fds && (fd >= 0 || message.msg_flags & MSG_CTRUNC))
        buffer_add(&channel->received_fds, (View){(const char *)&fd, sizeof fd});
    return count;
}

static bool deliver(Channel *channel, Error *error)
{
    while (!channel->freed) {
        View rest = buffer_view(&channel->input);
        Frame frame;
        FrameStatus status = wire_next(&rest, channel->handler->frame_limit, &frame);
        if (status == FRAME_PARTIAL)
            break;
        if (status == FRAME_TOO_LONG)
            return fail(error, "a message is longer than the limit of %zu bytes",
                        channel->handler->frame_limit);
        if (!channel->handler->on_frame(channel->context, &frame, error))
            return false;
        consume_and_wipe(&channel->input, buffer_length(&channel->input) - rest.length);
    }
    if (buffer_length(&channel->input) == 0 && channel->input.capacity > 2 * READ_SIZE)
        buffer_free(&channel->input);
    return true;
}

static void report_close(Channel *channel, const Error *error)
{
    event_del(channel->readable);
    channel->handler->on_close(channel->context, error);
}

static void on_readable(UNUSED int fd, UNUSED short what, void *context)
{
    Channel *channel = context;
    ssize_t count = receive_some(channel);
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN)
            report_close(channel, NULL);
        return;
    }
    Error error;
    channel->delivering = true;
    bool understood = deliver(channel, &error);
    channel->delivering = false;
    if (channel->freed)
        channel_free(channel);
    else if (!understood)
        report_close(channel, &error);
}

Channel *channel_new(struct event_base *base, int fd, const ChannelHandler *handler, void *context)
{
    Channel *channel = NEW(Channel);
    *channel = (Channel){
        .fd = fd,
        .readable = allocated(event_new(base, fd, EV_READ | EV_PERSIST, on_readable, channel)),
        .writable = allocated(event_new(base, fd, EV_WRITE, on_writable, channel)),
        .handler = handler,
        .context = context,
    };
    event_add(channel->readable, NULL);
    return channel;
}

void channel_free(Channel *channel)
{
    if (!channel)
        return;
    channel->freed = true;
    if (channel->delivering)
        return;
    event_free(channel->readable);
    event_free(channel->writable);
    close(channel->fd);
    while (buffer_length(&channel->received_fds) > 0) {
        int fd = channel_take_fd(channel);
        fd_close(&fd);
    }
    Parcel parcel;
    for (size_t i = 0; peek_parcel(channel, i, &parcel); i++)
        close(parcel.fd);
    buffer_wipe(&channel->input);
    buffer_wipe(&channel->output);
    buffer_free(&channel->received_fds);
    buffer_free(&channel->parcels);
    free(channel);
}

Buffer *channel_begin(Channel *channel, uint8_t type)
{
    channel->frame_start = buffer_length(&channel->output);
    channel->frame_mark = wire_begin(&channel->output, type);
    return &channel->output;
}

void channel_send(Channel *channel)
{
    wire_end(&channel->output, channel->frame_mark);
    if (channel->frame_start == 0)
        flush(channel);
}

void channel_send_with_fd(Channel *channel, int fd)
{
    Parcel parcel = {channel->sent + channel->frame_start, fd};
    buffer_add(&channel->parcels, (View){(const char *)&parcel, sizeof parcel});
    channel_send(channel);
}

int channel_take_fd(Channel *channel)
{
    int fd = -1;
    if (buffer_length(&channel->received_fds) > 0)
        memcpy(&fd, buffer_data(&channel->received_fds), sizeof fd);
    buffer_consume(&channel->received_fds, sizeof fd);
    return fd;
}

void channel_drain(Channel *channel)
{
    struct pollfd writable = {.fd = channel->fd, .events = POLLOUT};
    while (buffer_length(&channel->output) > 0 && (send_some(channel) || errno == EAGAIN))
        poll(&writable, 1, buffer_length(&channel->output) > 0 ? -1 : 0);
}

bool channel_is_hung_up(const Channel *channel)
{
    struct pollfd state = {.fd = channel->fd};
    return poll(&state, 1, 0) > 0 && state.revents & POLLHUP;
}

size_t channel_backlog(const Channel *channel)
{
    return buffer_length(&channel->output);
}
