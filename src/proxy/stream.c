#include "proxy/stream.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "proxy/route.h"
#include "proxy/stream_tls.h"

#define LINGER_TIME (30 * SECOND)
#define SURELY_UNUSED SECOND

/*
 * Left alone, the kernel queues megabytes for each socket whose reader has stopped, and a few
 * hundred would take all the memory that the host allows TCP. So only a few streams at each end of
 * a download get buffers that grow: to fill a long line, and to take a whole turn's bytes at once.
 */
enum { MOST_UNSENT = 128 * KIB, BULK = MIB };
enum { NARROW_WINDOW = 128 * KIB }; /* which the kernel doubles */
enum { ONLY_RECEIVING_LOCKED = 2 }; /* SOCK_RCVBUF_LOCK, which glibc lacks */

static void run_service(void *context)
{
    Stream *stream = context;
    if (stream->loop->stopping)
        stream_fail(stream, STREAM_STOPPED, NULL);
    else if (stream->idle.expired)
        stream_fail(stream, STREAM_TIMED_OUT, NULL);
    stream->service(stream->owner);
}

static void watch(Stream *stream, bool watching)
{
    if (watching && !stream->watching)
        event_add(&stream->read_event, NULL);
    else if (!watching && stream->watching)
        event_del(&stream->read_event);
    stream->watching = watching;
}

/* The socket stays in epoll until the owner leaves input unread, which most requests never do. */
static void on_readable(UNUSED int fd, UNUSED short what, void *context)
{
    Stream *stream = context;
    if (stream->readable || stream->ended || stream->fault)
        watch(stream, false);
    else
        stream_wake(stream);
    stream->readable = true;
}

static void on_writable(UNUSED int fd, UNUSED short what, void *context)
{
    Stream *stream = context;
    stream->blocked = false;
    stream_wake(stream);
}

Stream *stream_new(Loop *loop, int fd, size_t *census)
{
    Stream *stream = NEW(Stream);
    stream->loop = loop;
    stream->fd = fd;
    stream->census = census;
    stream->task = (Task){.run = run_service, .context = stream};
    ++*census;
    setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){MOST_UNSENT}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &(int){NARROW_WINDOW}, sizeof(int));
    event_assign(&stream->read_event, loop->base, fd, EV_READ | EV_PERSIST, on_readable, stream);
    event_assign(&stream->write_event, loop->base, fd, EV_WRITE, on_writable, stream);
    watch(stream, true);
    stream_set_timeout(stream, LINGER_TIME);
    return stream;
}

static void reset_on_close(const Stream *stream, bool resets)
{
    struct linger linger = {.l_onoff = resets, .l_linger = 0};
    setsockopt(stream->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof linger);
}

static void release(Stream *stream)
{
    watch(stream, false);
    event_del(&stream->write_event);
    task_cancel(&stream->task);
    timeout_clear(&stream->idle);
    SSL_free(stream->tls);
    close(stream->fd);
    --*stream->census;
    if (stream->wide_place)
        *stream->wide_place = NULL;
    if (stream->route)
        LIST_REMOVE(stream->route, link);
    free(stream->route);
    buffer_free(&stream->input);
    buffer_free(&stream->plaintext);
    buffer_free(&stream->outgoing);
    free(stream);
}

static size_t queued(const Stream *stream)
{
    return buffer_length(&stream->plaintext) + buffer_length(&stream->outgoing);
}

/* A guest's socket comes from the listener set to reset, and stays so if the guest is gone. */
void stream_free(Stream *stream)
{
    if (queued(stream) > 0)
        reset_on_close(stream, true);
    else if (!stream->route && !stream->loop->stopping)
        reset_on_close(stream, false);
    release(stream);
}

void stream_own(Stream *stream, void (*service)(void *owner), void *owner)
{
    stream->service = service;
    stream->owner = owner;
    stream_wake(stream);
}

void stream_wake(Stream *stream)
{
    task_schedule(stream->loop, &stream->task);
}

void stream_set_timeout(Stream *stream, Microseconds span)
{
    timeout_set(stream->loop, &stream->idle, &stream->task, span);
    stream->is_spare = false;
}

void stream_keep_spare(Stream *stream, Microseconds span)
{
    stream_set_timeout(stream, span);
    stream->is_spare = true;
}

void stream_expire(Stream *stream)
{
    stream_fail(stream, STREAM_TIMED_OUT, NULL);
}

void stream_revoke(Stream *stream, const char *detail)
{
    stream->unwritable = true;
    stream_fail(stream, STREAM_REVOKED, detail);
}

void stream_fail(Stream *stream, StreamFault fault, const char *detail)
{
    if (stream->fault)
        return;
    stream->fault = fault;
    stream->fault_detail = detail;
    stream_wake(stream);
}

/* NULL if none is free. A spare stream then gives its own up, in time for the next read. */
static Stream **find_wide_place(const Loop *loop, Stream **places)
{
    Stream *unused = NULL;
    for (size_t i = 0; i < MOST_WIDE_STREAMS; i++) {
        Stream *holder = places[i];
        if (!holder)
            return &places[i];
        if (holder->is_spare && loop->now - holder->idle.last_activity >= SURELY_UNUSED)
            unused = holder;
    }
    if (unused)
        stream_expire(unused);
    return NULL;
}

/* Counts bytes that came from an origin or went to the guest. True once, if it gets a place. */
static bool becomes_wide(Stream *stream, Stream **places, size_t count)
{
    stream->downloaded += count;
    if (stream->wide_place || stream->downloaded < BULK)
        return false;
    stream->wide_place = find_wide_place(stream->loop, places);
    if (stream->wide_place)
        *stream->wide_place = stream;
    return stream->wide_place != NULL;
}

/* Before Linux 5.14 no buffer can be unlocked, and so none grows by itself. */
static void widen_receiving(const Stream *stream)
{
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVBUF, &(int){BULK}, sizeof(int));
    setsockopt(stream->fd, SOL_SOCKET, SO_BUF_LOCK, &(int){0}, sizeof(int));
}

static void widen_sending(const Stream *stream)
{
    setsockopt(stream->fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){2 * BULK}, sizeof(int));
    setsockopt(stream->fd, SOL_SOCKET, SO_BUF_LOCK, &(int){ONLY_RECEIVING_LOCKED}, sizeof(int));
}

void stream_fill(Stream *stream)
{
    Loop *loop = stream->loop;
    if (!stream->readable || stream->ended || stream->fault)
        return;
    stream->readable = false;
    watch(stream, true);
    loop_lend(loop, &stream->input);

    ssize_t count = recv(stream->fd, loop->scratch, loop_read_size(loop), 0);
    if (count > 0) {
        stream->idle.last_activity = loop->now;
        loop->received += (size_t)count;
        if (stream->route && becomes_wide(stream, loop->wide_origins, (size_t)count))
            widen_receiving(stream);
        View received = {loop->scratch, (size_t)count};
        if (stream->tls)
            stream_decrypt(stream, received);
        else
            buffer_add(&stream->input, received);
    } else if (count == 0 && !stream->unwritable) {
        stream->ended = true;
        stream->truncated = stream->tls != NULL;
    } else if (count == 0 || errno != EAGAIN) {
        stream_fail(stream, STREAM_RESET, strerrordesc_np(count == 0 ? ECONNRESET : errno));
    }
}

Buffer *stream_output(Stream *stream)
{
    stream_wake(stream);
    return stream->tls ? &stream->plaintext : &stream->outgoing;
}

void stream_write(Stream *stream, View bytes)
{
    stream_wake(stream);
    if (stream->tls) {
        stream_encrypt(stream, bytes);
        return;
    }
    if (bytes.length >= TLS_RECORD_SIZE)
        loop_lend(stream->loop, &stream->outgoing);
    buffer_add(&stream->outgoing, bytes);
}

bool stream_is_full(const Stream *stream)
{
    return queued(stream) >= (loop_memory_is_tight(stream->loop) ? 1 : LOOP_READ_SIZE / 4);
}

/* A peer that resets may have answered first, as with an early 413, so reading finds the fault. */
static void give_up_writing(Stream *stream)
{
    stream->unwritable = true;
    if (stream->ended)
        stream_fail(stream, STREAM_RESET, strerrordesc_np(errno));
}

static void send_outgoing(Stream *stream)
{
    View bytes = buffer_view(&stream->outgoing);
    /* MSG_MORE lets the FIN that follows share the last segment. */
    int flags = MSG_NOSIGNAL | (stream->finishing ? MSG_MORE : 0);
    ssize_t count = send(stream->fd, bytes.data, bytes.length, flags);
    if (count < 0 && errno != EAGAIN) {
        give_up_writing(stream);
        return;
    }
    if (count > 0) {
        stream->idle.last_activity = stream->loop->now;
        buffer_consume(&stream->outgoing, (size_t)count);
        if (!stream->route && becomes_wide(stream, stream->loop->wide_guests, (size_t)count))
            widen_sending(stream);
    }
    stream->blocked = buffer_length(&stream->outgoing) > 0;
    if (stream->blocked)
        event_add(&stream->write_event, NULL);
}

void stream_flush(Stream *stream)
{
    if (stream->tls)
        stream_seal(stream);
    if (buffer_length(&stream->outgoing) > 0 && !stream->blocked && !stream->unwritable)
        send_outgoing(stream);
    if (stream->unwritable)
        buffer_consume(&stream->outgoing, SIZE_MAX);
    if (stream->finishing && !stream->finished && queued(stream) == 0) {
        shutdown(stream->fd, SHUT_WR);
        stream->finished = true;
    }
    loop_reclaim_if_empty(stream->loop, &stream->outgoing);
    loop_reclaim_if_empty(stream->loop, &stream->input);
    /* The owner's own writes woke the stream, and are dealt with now. */
    if (!stream->fault)
        task_cancel(&stream->task);
}

void stream_finish(Stream *stream)
{
    if (stream->tls && !stream->finishing)
        stream_send_close_notify(stream);
    stream->finishing = true;
    stream_wake(stream);
}

static void discard_input(Stream *stream)
{
    Microseconds last_activity = stream->idle.last_activity;
    stream_fill(stream);
    buffer_consume(&stream->input, SIZE_MAX);
    stream->idle.last_activity = last_activity;
}

/* Closing with input unread sends a reset, which can overtake the answer. So read to the end. */
static void service_closing(void *context)
{
    Stream *stream = context;
    bool was_finished = stream->finished;
    discard_input(stream);
    stream_flush(stream);
    if (stream->fault || (stream->finished && stream->ended))
        stream_free(stream);
    else if (stream->finished && !was_finished)
        stream_set_timeout(stream, LINGER_TIME);
}

void stream_close(Stream *stream)
{
    stream_finish(stream);
    stream_own(stream, service_closing, stream);
}

/* A reset discards what the kernel has not sent yet, so that is given a little time to leave. */
static void service_cutting(void *context)
{
    Stream *stream = context;
    discard_input(stream);
    stream_flush(stream);
    if (!stream->fault && queued(stream) > 0)
        return;
    int unsent = 0;
    if (!stream->fault && ioctl(stream->fd, SIOCOUTQNSD, &unsent) == 0 && unsent > 0) {
        stream_set_timeout(stream, SECOND);
        return;
    }
    reset_on_close(stream, true);
    release(stream);
}

void stream_cut(Stream *stream)
{
    stream_own(stream, service_cutting, stream);
}
