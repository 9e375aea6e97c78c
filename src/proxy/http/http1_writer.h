/* Heads and bodies as HTTP/1.1. The framing is always weir's own, never the sender's. */
#pragma once

#include "proxy/http/message.h"
#include "proxy/stream.h"

typedef struct {
    bool chunked;
    const char *connection; /* "close", "keep-alive" or NULL */
} Http1Framing;

/* A request or a response, by its `status`. */
void http1_write_head(Buffer *out, const Head *head, Http1Framing framing);

void http1_write_body(Stream *stream, View bytes, bool chunked);

/* The last chunk. `trailers` may be NULL. */
void http1_write_last_chunk(Buffer *out, const Head *trailers);
