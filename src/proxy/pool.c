#include "proxy/pool.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/http/http1_origin.h"
#include "proxy/http/http2.h"
#include "proxy/tls/origin_tls.h"

/* Servers close idle connections after as little as two seconds, and a POST cannot be repeated. */
#define SURELY_FRESH SECOND

typedef struct {
    uint16_t port;
    uint8_t transport;
    char host[HOST_LIMIT];
} Key;

struct Pool {
    Sidecar *sidecar;
    Key key;
    size_t key_length;
    Host host;
    Transport transport;
    bool speaks_http1;                   /* so each waiting ticket needs a connection of its own */
    TAILQ_HEAD(Members, Member) offered; /* the most recently used first */
    TAILQ_HEAD(Tickets, Ticket) tickets;
    size_t member_count, ticket_count, attempt_count;
    Task task; /* dials, and frees an empty pool */
};

/* A connection on its way to being a member. */
typedef struct {
    Dial dial;
    Pool *pool;
    Stream *stream;
} Attempt;

static View key_of(const Pool *pool)
{
    return (View){(const char *)&pool->key, pool->key_length};
}

static void wake(Pool *pool)
{
    task_schedule(&pool->sidecar->loop, &pool->task);
}

void pool_withdraw(Ticket *ticket)
{
    Pool *pool = ticket->pool;
    if (!pool)
        return;
    TAILQ_REMOVE(&pool->tickets, ticket, link);
    pool->ticket_count--;
    ticket->pool = NULL;
    wake(pool);
}

static void answer_first_ticket(Pool *pool, End *server, Failure failure)
{
    Ticket *ticket = TAILQ_FIRST(&pool->tickets);
    pool_withdraw(ticket);
    ticket->done(ticket, server, failure);
}

/*
 * Tickets that no other attempt can serve share the failure. Not if it is the old policy's way that
 * has failed: for them the pool dials again.
 */
static void attempt_failed(Attempt *attempt, Failure failure)
{
    Pool *pool = attempt->pool;
    pool->attempt_count--;
    free(attempt);
    while (pool->ticket_count > pool->attempt_count && failure.reason != &REASON_POLICY_CHANGED)
        answer_first_ticket(pool, NULL, failure);
    wake(pool);
}

static void attempt_succeeded(Attempt *attempt, bool http2)
{
    Pool *pool = attempt->pool;
    Stream *stream = attempt->stream;
    pool->member_count++;
    pool->speaks_http1 = !http2;
    free(attempt);
    Member *member =
        http2 ? http2_join_pool(pool->sidecar, stream) : http1_join_pool(pool->sidecar, stream);
    member->pool = pool;
    member->stream = stream;
    member->unsettled = true;
    if (!http2)
        pool_settle(member);
    pool_offer(member);
}

Failure origin_failure(const Stream *stream)
{
    static const Reason *const reasons[] = {
        [STREAM_SOUND] = &REASON_UPSTREAM_CLOSED,  [STREAM_RESET] = &REASON_UPSTREAM_CLOSED,
        [STREAM_TIMED_OUT] = &REASON_IDLE_TIMEOUT, [STREAM_BAD_TLS] = &REASON_UPSTREAM_TLS,
        [STREAM_STOPPED] = &REASON_SANDBOX_ENDED,  [STREAM_REVOKED] = &REASON_POLICY_CHANGED,
    };
    return (Failure){reasons[stream->fault], .detail = stream->fault_detail};
}

Failure origin_malformed(Failure fault)
{
    return (Failure){&REASON_UPSTREAM_MALFORMED, .detail = fault.detail ?: "the head is too large"};
}

static void await_handshake(void *context)
{
    Attempt *attempt = context;
    Stream *stream = attempt->stream;
    stream_fill(stream);
    if (stream_is_secure(stream) && !stream->fault) {
        attempt_succeeded(attempt, stream_agreed_on_http2(stream));
        return;
    }
    stream_flush(stream);
    if (!stream->fault && !stream->ended)
        return;
    Failure failure = origin_failure(stream);
    if (stream->fault == STREAM_TIMED_OUT)
        failure.reason = &REASON_CONNECT_TIMEOUT;
    attempt_failed(attempt, failure);
    stream_free(stream);
}

static void on_dialled(Dial *dial, Stream *stream, Failure failure)
{
    Attempt *attempt = CONTAINER_OF(dial, Attempt, dial);
    Pool *pool = attempt->pool;
    attempt->stream = stream;
    if (!stream) {
        attempt_failed(attempt, failure);
    } else if (pool->transport == TRANSPORT_TLS || pool->transport == TRANSPORT_TLS_HTTP1) {
        stream_set_timeout(stream, pool->sidecar->limits->connect);
        stream_start_tls(stream, origin_tls_new(pool->sidecar->origin_tls, &pool->host,
                                                pool->transport == TRANSPORT_TLS));
        stream_own(stream, await_handshake, attempt);
    } else {
        attempt_succeeded(attempt, pool->transport == TRANSPORT_PLAIN_HTTP2);
    }
}

/* Closes an unused connection, of any pool. */
static bool evict_one(Sidecar *sidecar)
{
    size_t position = 0;
    for (const Pool *pool; (pool = table_next(&sidecar->pools, &position));) {
        Member *member = TAILQ_LAST(&pool->offered, Members);
        if (member && !member->busy) {
            pool_withhold(member);
            stream_expire(member->stream);
            return true;
        }
    }
    return false;
}

static void start_attempt(Pool *pool, uint64_t connection)
{
    Sidecar *sidecar = pool->sidecar;
    Attempt *attempt = NEW(Attempt);
    *attempt = (Attempt){.dial.done = on_dialled, .pool = pool};
    pool->attempt_count++;
    /* Twice the limit, since connections that are closing count too. */
    if (dialler_load(&sidecar->dialler) >= 2 * sidecar->limits->connections && !evict_one(sidecar))
        attempt_failed(attempt, (Failure){.reason = &REASON_CONNECTION_LIMIT});
    else
        dial_start(&sidecar->dialler, &attempt->dial, &pool->host, pool->key.port, connection);
}

static void run_task(void *context)
{
    Pool *pool = context;
    while (pool->attempt_count <
           (pool->speaks_http1 ? pool->ticket_count : MIN(pool->ticket_count, 1))) {
        const Ticket *newest = TAILQ_LAST(&pool->tickets, Tickets);
        start_attempt(pool, newest->connection);
    }
    if (pool->member_count + pool->ticket_count + pool->attempt_count == 0) {
        task_cancel(&pool->task);
        table_remove(&pool->sidecar->pools, key_of(pool));
        free(pool);
    }
}

static Pool *find_pool(Sidecar *sidecar, const Host *host, uint16_t port, Transport transport)
{
    Key key;
    key.port = port;
    key.transport = (uint8_t)transport;
    memcpy(key.host, host->text, host->length);
    size_t key_length = offsetof(Key, host) + host->length;
    Pool *pool = table_get(&sidecar->pools, (View){(const char *)&key, key_length});
    if (pool)
        return pool;

    pool = NEW(Pool);
    *pool = (Pool){
        .sidecar = sidecar,
        .key_length = key_length,
        .host = *host,
        .transport = transport,
        .task = {.run = run_task, .context = pool},
    };
    memcpy(&pool->key, &key, key_length);
    TAILQ_INIT(&pool->offered);
    TAILQ_INIT(&pool->tickets);
    table_put(&sidecar->pools, key_of(pool), pool);
    return pool;
}

End *pool_acquire(Sidecar *sidecar, const Host *host, uint16_t port, Transport transport,
                  Ticket *ticket)
{
    Pool *pool = find_pool(sidecar, host, port, transport);
    Member *member = TAILQ_FIRST(&pool->offered);
    if (member && (ticket->repeatable || !member->idle_since ||
                   sidecar->loop.now - member->idle_since < SURELY_FRESH))
        return member->open(member);
    ticket->pool = pool;
    TAILQ_INSERT_TAIL(&pool->tickets, ticket, link);
    pool->ticket_count++;
    wake(pool);
    return NULL;
}

void pool_offer(Member *member)
{
    Pool *pool = member->pool;
    if (!member->offered)
        TAILQ_INSERT_HEAD(&pool->offered, member, link);
    member->offered = true;
    while (member->offered && pool->ticket_count > 0)
        answer_first_ticket(pool, member->open(member), (Failure){0});
}

void pool_withhold(Member *member)
{
    if (member->offered)
        TAILQ_REMOVE(&member->pool->offered, member, link);
    member->offered = false;
}

void pool_settle(Member *member)
{
    if (!member->unsettled)
        return;
    member->unsettled = false;
    member->pool->attempt_count--;
    wake(member->pool);
}

void pool_leave(Member *member)
{
    pool_settle(member);
    pool_withhold(member);
    member->pool->member_count--;
    wake(member->pool);
}

void pool_avoid_http2(Member *member)
{
    if (member->pool->transport == TRANSPORT_TLS)
        member->pool->transport = TRANSPORT_TLS_HTTP1;
}
