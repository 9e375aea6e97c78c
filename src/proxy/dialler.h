/* Asking the supervisor for a connection. The sidecar can open none itself. */
#pragma once

#include "base/table.h"
#include "policy/host.h"
#include "proxy/failure.h"
#include "proxy/journal.h"
#include "proxy/stream.h"

/* `done` is called once, with a stream that it now owns, or with NULL and the failure. */
typedef struct Dial {
    void (*done)(struct Dial *dial, Stream *stream, Failure failure);
    uint64_t id;
    const Host *host;
    uint16_t port;
    uint64_t connection;
} Dial;

typedef struct {
    Loop *loop;
    Journal *journal;
    Table waiting;
    uint64_t last_id;
    size_t stream_count;
    LIST_HEAD(, Route) routes;
} Dialler;

/* Borrows `host`. `connection` is the guest's connection that this one is for. */
void dial_start(Dialler *dialler, Dial *dial, const Host *host, uint16_t port, uint64_t connection);
void dial_abandon(Dialler *dialler, Dial *dial);

/* After TO_SUPERVISOR_SWAPPED. An answer on its way is the old policy's, and is ignored. */
void dialler_ask_again(Dialler *dialler);

/* Upstream connections, open or asked for. */
size_t dialler_load(const Dialler *dialler);

/* The supervisor's two answers. dialler_on_socket takes `fd`, which is -1 if it was lost. */
void dialler_on_socket(Dialler *dialler, Cursor *payload, int fd);
void dialler_on_failure(Dialler *dialler, Cursor *payload);
