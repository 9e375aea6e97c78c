/* Connections to origins, kept for reuse. There is one pool for each host, port and transport. */
#pragma once

#include "proxy/end.h"

typedef struct Pool Pool;

typedef enum {
    TRANSPORT_TLS, /* HTTP/2 if the origin has it */
    TRANSPORT_TLS_HTTP1,
    TRANSPORT_PLAIN_HTTP1,
    TRANSPORT_PLAIN_HTTP2,
} Transport;

/* A place in the queue for a connection. `done` gets an end, or NULL and the failure. */
typedef struct Ticket {
    void (*done)(struct Ticket *ticket, End *server, Failure failure);
    uint64_t connection; /* the guest's */
    bool repeatable;     /* so a connection that may have gone stale will do */
    Pool *pool;          /* NULL unless it is waiting */
    TAILQ_ENTRY(Ticket) link;
} Ticket;

/* An end at once, or NULL, and then the ticket is waiting. */
End *pool_acquire(Sidecar *sidecar, const Host *host, uint16_t port, Transport transport,
                  Ticket *ticket);
void pool_withdraw(Ticket *ticket);

/* A connection's membership of its pool, for HTTP/1.1 and HTTP/2 to fill in. */
typedef struct Member {
    End *(*open)(struct Member *member); /* begins an exchange, and may call pool_withhold */
    Stream *stream;
    bool busy; /* it has exchanges, though it may take more */
    Pool *pool;
    Microseconds idle_since; /* for HTTP/1.1, where an idle connection can go stale unnoticed */
    bool offered;
    bool unsettled; /* it does not yet know how many exchanges it can take */
    TAILQ_ENTRY(Member) link;
} Member;

/* Says that the connection can, or cannot, take another exchange. */
void pool_offer(Member *member);
void pool_withhold(Member *member);

/* Until it says this, the pool dials no other connection in its place. */
void pool_settle(Member *member);

/* Says that it is closing. */
void pool_leave(Member *member);

/* The origin has asked for HTTP/1.1, from now on. */
void pool_avoid_http2(Member *member);

/* Why a stream to an origin has ended or failed. */
Failure origin_failure(const Stream *stream);

/* A parser's `fault` in a response, which is the origin's and no refusal. */
Failure origin_malformed(Failure fault);

/* How long an unused connection is kept. */
#define POOL_IDLE_TIME (30 * SECOND)
