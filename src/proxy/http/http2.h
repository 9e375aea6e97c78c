/* HTTP/2 (RFC 9113) through nghttp2, at either end of an exchange. */
#pragma once

#include "proxy/pool.h"

/* Takes `guest`. */
void http2_serve_guest(Guest *guest);

/* Takes `stream`, which is connected. */
Member *http2_join_pool(Sidecar *sidecar, Stream *stream);
