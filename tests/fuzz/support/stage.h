/*
 * A sidecar in this process, on its real loop, with socket pairs to its guests and origins and a
 * stand-in for its supervisor. All that leaves it is held to weir's promises: see witness.h.
 * What is not real is in stage_doubles.c.
 */
#pragma once

#include "proxy/sidecar.h"
#include "support/fuzz.h"
#include "trace/record.h"

/* Somewhere that a guest may connect to, and what the policies mean to let happen there. */
typedef struct {
    const char *host;
    uint16_t port;
    enum { PLACE_DENIED, PLACE_UNLISTED, PLACE_HTTP, PLACE_TUNNEL, PLACE_RESOLVER } kind;
    bool gets_secret;
} Place;

/* On this port, TLS is only pretended: it hides nothing, and each of these stands for a message. */
enum { PORT_PRETENDING = 443 };
#define PRETENDED_HANDSHAKE VIEW("\x16")
#define PRETENDED_CLOSE_NOTIFY VIEW("\x15")

/* The far end of one of the sidecar's connections. */
typedef struct {
    const Place *place;
    int fd, sidecar_fd; /* the first is -1 once the peer has closed */
    bool is_origin, agrees_on_http2;
    bool is_deaf, has_heard_end;

    Buffer said, heard;
    struct Witness *witness;
} Peer;

enum { MOST_PEERS = 32, SECRET_LENGTH = 24 };

typedef struct {
    /* For the target to set. */
    bool supervisor_stalls, dials_fail, origins_prefer_http2;
    size_t piece_size; /* in which peers send; 0 is all at once */

    Sidecar sidecar;
    Limits limits;
    Microseconds now;
    Peer peers[MOST_PEERS];
    size_t peer_count;
    Buffer messages;            /* to the supervisor, which it has not taken yet */
    Buffer unanswered, permits; /* lines for allowed requests, before and after their receipt */
    size_t recorded[RECORD_TYPE_COUNT];
    char secret[SECRET_LENGTH + 1];
    bool has_observed, origin_has_told_secret, has_framed_body;
    size_t rotations;
} Stage;

extern Stage stage;

/* The secret is made from `input`, which therefore cannot spell it. */
void stage_open(View input);

/* Every peer closes and time passes. Then the sidecar must hold no memory and no descriptor. */
void stage_close(void);

/* NULL if there is no room for another peer. */
Peer *stage_connect(const Place *place, bool http2);
const Place *stage_place(const char *host, uint16_t port);
const Place *stage_place_at(size_t number);

/* Sends, and lets the sidecar work after each piece. What the socket does not take is dropped. */
void stage_send(Peer *peer, View bytes);

/* Turns the loop until nothing moves. */
void stage_settle(void);
void stage_wait(Microseconds span);

/* What a supervisor may send at any time. */
void stage_set_policy(uint8_t number);
void stage_set_secrets(uint8_t state);
