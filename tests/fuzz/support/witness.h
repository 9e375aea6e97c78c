/*
 * Reads what leaves the stage's sidecar, with none of weir's parsers for HTTP, and requires that
 *
 * - an origin gets only well-framed requests for its own host, each after the receipt of a record
 *   that allows it, and none for a denied path;
 * - the secret goes only to its own hosts, and never to a guest or into a record;
 * - every record is one that the supervisor accepts.
 *
 * With FUZZ_SHOW set, it prints what it reads.
 */
#pragma once

#include "support/stage.h"

#define HTTP2_PREFACE VIEW("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")

/* Adds to `stage.unanswered` and `stage.recorded`. */
void witness_records(View batch);

/* Adds to `peer->heard`. */
void witness_hear(Peer *peer, View bytes);

/* After the last bytes. */
void witness_finish(Peer *peer);
