#include "proxy/agent/owners.h"

#include <stdlib.h>

#include "base/memory.h"

typedef struct Match {
    TAILQ_ENTRY(Match) link;
    Flow flow;
    Microseconds since;
    uint64_t connection; /* or 0 */
    uint32_t command, pid;
    bool is_claimed;
    bool is_disputed; /* its port has been used again, and nothing tells which use is which */
} Match;

static View key_of(const Flow *flow)
{
    return (View){(const char *)flow, sizeof *flow};
}

static void record_no_owner(Owners *owners, uint64_t connection, View reason)
{
    Record record = journal_begin(owners->journal, RECORD_ATTRIBUTION);
    record_number(&record, FIELD_CONNECTION, connection);
    record_text(&record, FIELD_REASON, reason);
    record_end(&record);
}

static void record_owner(Owners *owners, const Match *match)
{
    Record record = journal_begin(owners->journal, RECORD_ATTRIBUTION);
    record_number(&record, FIELD_CONNECTION, match->connection);
    if (match->command)
        record_number(&record, FIELD_COMMAND, match->command);
    if (match->pid)
        record_number(&record, FIELD_PID, match->pid);
    if (!match->command && !match->pid)
        record_text(&record, FIELD_REASON, VIEW("unclaimed"));
    record_end(&record);
}

static void forget(Owners *owners, Match *match)
{
    table_remove(&owners->by_flow, key_of(&match->flow));
    TAILQ_REMOVE(&owners->by_age, match, link);
    free(match);
}

static void give_up(Owners *owners, Match *match)
{
    if (match->connection && match->flow.protocol == IPPROTO_TCP)
        record_no_owner(owners, match->connection, VIEW("unclaimed"));
    forget(owners, match);
}

static void watch_oldest(Owners *owners)
{
    struct timeval interval = clock_timeval(SECOND);
    if (TAILQ_EMPTY(&owners->by_age))
        table_free(&owners->by_flow);
    else if (!evtimer_pending(owners->expiry, NULL))
        evtimer_add(owners->expiry, &interval);
}

void owners_expire(Owners *owners, Microseconds time)
{
    for (Match *match = TAILQ_FIRST(&owners->by_age), *next; match && match->since <= time;
         match = next) {
        next = TAILQ_NEXT(match, link);
        give_up(owners, match);
    }
    watch_oldest(owners);
}

static void on_expiry(UNUSED int fd, UNUSED short what, void *owners)
{
    owners_expire(owners, clock_steady() - OWNERS_PATIENCE);
}

void owners_init(Owners *owners, Loop *loop, Journal *journal, uint64_t *last_connection)
{
    *owners = (Owners){
        .journal = journal,
        .expiry = allocated(evtimer_new(loop->base, on_expiry, owners)),
    };
    owners->last_connection = last_connection;
    TAILQ_INIT(&owners->by_age);
}

static Match *match_for(Owners *owners, Flow flow)
{
    Match *match = table_get(&owners->by_flow, key_of(&flow));
    if (match)
        return match;
    if (owners->by_flow.count == OWNERS_MOST_WAITING)
        give_up(owners, TAILQ_FIRST(&owners->by_age));
    match = NEW(Match);
    *match = (Match){.flow = flow, .since = clock_steady()};
    table_put(&owners->by_flow, key_of(&match->flow), match);
    TAILQ_INSERT_TAIL(&owners->by_age, match, link);
    watch_oldest(owners);
    return match;
}

/* A socket sends many datagrams, so their match stays. */
static void settle(Owners *owners, Match *match)
{
    if (!match->connection || !match->is_claimed)
        return;
    record_owner(owners, match);
    if (match->flow.protocol == IPPROTO_TCP)
        forget(owners, match);
}

/* The dispute lasts until what it is about can no longer be on its way. */
static void dispute(Owners *owners, Match *match)
{
    if (match->connection && match->flow.protocol == IPPROTO_TCP)
        record_no_owner(owners, match->connection, VIEW("ambiguous"));
    match->connection = 0;
    match->is_disputed = true;
    match->since = clock_steady();
    TAILQ_REMOVE(&owners->by_age, match, link);
    TAILQ_INSERT_TAIL(&owners->by_age, match, link);
}

void owners_claim(Owners *owners, Flow flow, uint32_t command, uint32_t pid)
{
    Match *match = match_for(owners, flow);
    if (match->is_disputed ||
        (match->is_claimed && (match->command != command || match->pid != pid))) {
        dispute(owners, match);
    } else if (!match->is_claimed) {
        match->is_claimed = true;
        match->command = command;
        match->pid = pid;
        settle(owners, match);
    }
}

void owners_connection(Owners *owners, Flow flow, uint64_t connection)
{
    if (!owners->expects_claims)
        return;
    Match *match = match_for(owners, flow);
    if (match->is_disputed || match->connection) {
        dispute(owners, match);
        record_no_owner(owners, connection, VIEW("ambiguous"));
        return;
    }
    match->connection = connection;
    settle(owners, match);
}

uint64_t owners_datagram(Owners *owners, Flow flow)
{
    if (!owners->expects_claims)
        return 0;
    Match *match = match_for(owners, flow);
    if (!match->connection && !match->is_disputed) {
        match->connection = ++*owners->last_connection;
        settle(owners, match);
    }
    return match->connection;
}
