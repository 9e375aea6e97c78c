/* The calls that one process has: taking connections, passing them on, and seeing them out. */
#pragma once

#include "base/channel.h"
#include "supervisor/api/call.h"

typedef struct Calls Calls;

/* `on_call` is given each call whose head is sound. None of its body has been taken yet. */
Calls *calls_new(struct event_base *base, void (*on_call)(void *context, Call *call),
                 void *context);

/* Waits a little for the answers that are still on their way. Call it outside the event loop. */
void calls_finish(Calls *calls);

/*
 * Takes `fd`, a connection that does not block. `head` is what has been read from it already: if
 * that is whole, `on_call` is called at once.
 */
void calls_take(Calls *calls, int fd, View head);

/* One whose route still waits for its JSON, or NULL. Whoever asks must end it. */
Call *calls_next_unserved(Calls *calls);

/* Ends the call here, by sending its connection in a frame whose payload is its head. */
void call_pass(Call *call, Channel *channel, uint8_t frame_type);

/* For a child to take the call over by `calls_take`. The parent then lets it go, which ends it. */
int call_connection(const Call *call);
View call_raw_head(const Call *call);
void call_let_go(Call *call);

/* Whether this process's own user, or root, is calling. */
bool call_is_from_owner(const Call *call);

/* Asks the kernel, so it also knows what the event loop has not heard yet. */
bool call_is_abandoned(const Call *call);
