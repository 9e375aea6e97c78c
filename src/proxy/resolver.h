/* The guest's resolver. It answers every name with a synthetic address, and forwards nothing. */
#pragma once

#include "proxy/sidecar.h"

enum { DNS_PORT = 53 };

/* Answers some queries on a UDP socket, which has IP_PKTINFO set. True if more may be waiting. */
bool resolver_serve_datagrams(Sidecar *sidecar, int fd);

/* Takes `stream`, a TCP connection to port 53. */
void resolver_serve_stream(Sidecar *sidecar, Stream *stream, uint64_t connection);
