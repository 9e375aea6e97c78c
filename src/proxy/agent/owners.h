/*
 * Who made each of the guest's connections. The agent's claim and the connection come by different
 * ways, in either order, and whichever is first waits here for the other. Nothing else waits, and
 * the only result is an attribution record.
 */
#pragma once

#include "base/agent_protocol.h"
#include "base/table.h"
#include "proxy/journal.h"

#define OWNERS_PATIENCE (5 * SECOND)
enum { OWNERS_MOST_WAITING = 16384 };

typedef struct {
    Journal *journal;
    uint64_t *last_connection;
    bool expects_claims; /* a guest with no agent gets no records */
    Table by_flow;
    TAILQ_HEAD(, Match) by_age;
    struct event *expiry;
} Owners;

/* Borrows all. Datagrams are numbered from `last_connection`, as connections are. */
void owners_init(Owners *owners, Loop *loop, Journal *journal, uint64_t *last_connection);

/* 0 is an unknown command or process. */
void owners_claim(Owners *owners, Flow flow, uint32_t command, uint32_t pid);
void owners_connection(Owners *owners, Flow flow, uint64_t connection);

/* The number that a datagram shares with the others from its socket; or 0. */
uint64_t owners_datagram(Owners *owners, Flow flow) MUST_USE;

/* Gives up on all that came no later than `time`. */
void owners_expire(Owners *owners, Microseconds time);
