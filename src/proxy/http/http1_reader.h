/* HTTP/1.1 (RFC 9112) into heads and body bytes, through llhttp. It does no I/O. */
#pragma once

#include <llhttp.h>

#include "proxy/http/message.h"

typedef struct {
    void (*on_head)(void *context, Head *head); /* settled; it may be taken */
    void (*on_body)(void *context, View bytes);
    void (*on_end)(void *context, const Head *trailers);
} Http1Handler;

typedef struct {
    bool answers_head; /* set it before reading the response to a HEAD request */

    /* Of the current message, from on_head on. */
    bool keep_alive, is_http10;

    /* After a fault: what it was, and as much of the head as was read. */
    Failure fault;
    Head head;

    llhttp_t parser;
    const Limits *limits;
    const Http1Handler *handler;
    void *context;
    size_t overhead; /* bytes read since the last piece of body, or the start of the message */
    bool begun, past_first_line, in_name, past_head;
} Http1Reader;

void http1_reader_init(Http1Reader *reader, llhttp_type_t type, const Limits *limits,
                       const Http1Handler *handler, void *context);
void http1_reader_free(Http1Reader *reader);

/* Consumes `input` up to the end of one message, at most. False after a fault, for good. */
bool http1_read(Http1Reader *reader, Buffer *input) MUST_USE;

/* At the end of input. True if that ends a body that has no other framing. */
bool http1_read_end(Http1Reader *reader);
