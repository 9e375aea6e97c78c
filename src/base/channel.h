/*
 * Frames (see wire.h) and descriptors between two processes, over a Unix stream socket on the
 * event loop. Sending never blocks and never calls back: what does not fit is queued.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/wire.h"

typedef struct Channel Channel;

typedef struct {
    /* False closes the channel with `error`. The payload lasts until the call returns. */
    bool (*on_frame)(void *context, Frame *frame, Error *error);
    /* Called once. `error` is NULL when the peer just went away. Either may free the channel. */
    void (*on_close)(void *context, const Error *error);
    size_t frame_limit;
    bool accepts_fds; /* otherwise the kernel discards them */
} ChannelHandler;

/* Takes `fd`, and borrows `handler`. */
Channel *channel_new(struct event_base *base, int fd, const ChannelHandler *handler, void *context);
void channel_free(Channel *channel);

/* Starts a frame. Write its payload to the result with wire.h, then call one of the senders. */
Buffer *channel_begin(Channel *channel, uint8_t type);
void channel_send(Channel *channel);

/* Takes `fd`. The peer gets it from channel_take_fd while it handles this frame. */
void channel_send_with_fd(Channel *channel, int fd);

/* The oldest descriptor received, which the caller now owns, or -1. */
int channel_take_fd(Channel *channel) MUST_USE;

/* Blocks until all is sent, or the peer has gone. Only one of the two peers may ever call it. */
void channel_drain(Channel *channel);

/* Whether the peer has closed its end, which is more than to end what it sends. */
bool channel_is_hung_up(const Channel *channel);

/* Bytes that the peer has not taken yet. */
size_t channel_backlog(const Channel *channel);
