/* The sidecar: the confined process that parses all that one guest sends. */
#pragma once

#include "policy/judge.h"
#include "proxy/agent/owners.h"
#include "proxy/dialler.h"
#include "proxy/edition.h"
#include "proxy/journal.h"
#include "proxy/pace.h"
#include "proxy/tallies.h"
#include "tap/names.h"

/* What the sidecar's parts share. It lasts as long as the process: only tests free the parts. */
typedef struct Sidecar {
    Loop loop;
    Journal journal;
    Dialler dialler;
    Owners owners;
    Pace pace;
    Edition *edition;     /* in force */
    const Policy *policy; /* the edition's */
    const Limits *limits; /* the policy's, at an address that never changes */
    struct Packages *packages;
    struct Keyring *keyring;
    struct Handouts *handouts; /* NULL until a response has handed something out */
    Names names;
    Table pools, accounts;
    Tallies tallies;
    LIST_HEAD(, Exchange) exchanges;
    LIST_HEAD(, Tunnel) tunnels;
    struct GuestTls *guest_tls;
    struct OriginTls *origin_tls;
    size_t guest_stream_count, guest_lane_count;
    uint32_t dropped_queries; /* by the kernel, when last asked */
    uint64_t last_connection, last_request;
    uint64_t granted_windows; /* bytes that HTTP/2 peers may send beyond their first window */
} Sidecar;

/* The process's main function. protocol.h says what it is started with. */
_Noreturn void sidecar_main(void);

/* A stream outlasts an idle request on it by a moment, so that the request can say why it ends. */
static inline Microseconds sidecar_stream_timeout(const Sidecar *sidecar)
{
    return sidecar->limits->idle + SECOND;
}
