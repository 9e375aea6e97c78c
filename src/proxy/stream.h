/*
 * A TCP connection, plain or under TLS, as buffers in and out.
 *
 * Whenever something may have changed, the stream calls its owner's `service` from a task. The
 * owner calls stream_fill if it wants input, takes what it can from `input`, writes, and ends with
 * stream_flush. An owner that does not fill is not woken for input, and that is backpressure.
 */
#pragma once

#include <event2/event_struct.h>
#include <openssl/types.h>

#include "proxy/loop.h"

typedef enum {
    STREAM_SOUND,
    STREAM_RESET,
    STREAM_TIMED_OUT,
    STREAM_BAD_TLS,
    STREAM_STOPPED, /* the sandbox has ended */
    STREAM_REVOKED, /* by a new policy */
} StreamFault;

typedef struct Stream {
    /* For the owner to read. */
    Buffer input;
    bool ended;        /* the peer will send no more */
    bool truncated;    /* and it did not say so with TLS's close_notify */
    StreamFault fault; /* nothing more can be read or written; `input` is still good */
    const char *fault_detail;
    SSL *tls;

    Loop *loop;
    int fd;
    uint64_t downloaded;        /* bytes from an origin, or to the guest */
    struct Stream **wide_place; /* NULL unless the kernel may grow its buffer */
    bool is_spare;
    size_t *census;
    struct Route *route; /* NULL for the guest's */
    void (*service)(void *owner);
    void *owner;
    Task task;
    Timeout idle;
    struct event read_event, write_event;
    bool readable, watching, blocked;
    bool unwritable;            /* a send failed, but what the peer sent before may be unread */
    bool finishing, finished;   /* our side's end is asked for; it has been sent */
    View ciphertext;            /* received, while TLS consumes it */
    Buffer plaintext, outgoing; /* not yet encrypted; ready for the socket */
} Stream;

/* Takes `fd`, which is non-blocking. `*census` counts the stream for as long as it lives. */
Stream *stream_new(Loop *loop, int fd, size_t *census);

/* Hands the stream to a new owner, and wakes it. */
void stream_own(Stream *stream, void (*service)(void *owner), void *owner);
void stream_wake(Stream *stream);

/* After this long with no byte moved either way, the fault is STREAM_TIMED_OUT. */
void stream_set_timeout(Stream *stream, Microseconds span);
void stream_expire(Stream *stream);

/* A time-out for one that is only kept for reuse. It expires sooner if another needs its window. */
void stream_keep_spare(Stream *stream, Microseconds span);
/* Not even what is queued is sent any more. `detail` is static. */
void stream_revoke(Stream *stream, const char *detail);

/* Takes `tls`, and begins the handshake with what is in `input`. Filling carries it on. */
void stream_start_tls(Stream *stream, SSL *tls);
bool stream_is_secure(const Stream *stream);

/* The protocol that the handshake agreed on. */
bool stream_agreed_on_http2(const Stream *stream);

/* Adds what has arrived to `input`: LOOP_READ_SIZE bytes or so, at most. */
void stream_fill(Stream *stream);

/* Each queues bytes and wakes the stream. The second is for a few bytes, added to its result. */
void stream_write(Stream *stream, View bytes);
Buffer *stream_output(Stream *stream);

/* Whether so much is queued that its source should wait. */
bool stream_is_full(const Stream *stream);
void stream_flush(Stream *stream);

/* Half-closes, once all that is queued has been sent. */
void stream_finish(Stream *stream);

/* Each gives the stream up. It sends what is queued, and frees itself. */
void stream_close(Stream *stream); /* in good order */
void stream_cut(Stream *stream);   /* with a reset, so that the peer sees an error */

/* At once. If that drops what is queued, the peer sees an error. */
void stream_free(Stream *stream);
