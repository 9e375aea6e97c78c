/*
 * An exchange is one request and its response. It has two ends, the guest's and the origin's, and
 * this is all that it and they know of each other, so any HTTP version can stand at either.
 */
#pragma once

#include "proxy/guest.h"
#include "proxy/http/message.h"

typedef struct Exchange Exchange;
typedef struct End End;

/* What an exchange asks of an end. None of these calls back: see loop.h. */
typedef struct {
    const char *protocol; /* for the record */
    void (*send_head)(End *end, const Head *head);
    void (*send_body)(End *end, View bytes);
    void (*send_end)(End *end, const Head *trailers); /* `trailers` may be NULL */
    bool (*is_full)(End *end);
    void (*resume)(End *end); /* the exchange wants more again */
    /* The exchange is over. If what was sent has no end, the peer must see an error. */
    void (*release)(End *end);
} EndType;

struct End {
    const EndType *type;
    Exchange *exchange; /* NULL once released, which any call below may bring about */
    bool multiplexed;
};

/* What an end tells its exchange. */

/* Takes `request`. If the parser found a `fault`, the request is recorded and refused for it. */
void exchange_begin(Guest *guest, End *client, Head *request, Failure fault);

/* An interim or the final response. */
void exchange_on_head(End *server, Head *response);
void exchange_on_body(End *from, View bytes);
void exchange_on_end(End *from, const Head *trailers);

/* Whether to read more. If not, the end will be resumed. What was read is always taken. */
bool exchange_wants_more(End *from);
void exchange_on_drained(End *end);

/* The peer sent something wrong, but can still be answered. */
void exchange_on_fault(End *client, Failure failure);

typedef enum {
    LOSS_FINAL,
    LOSS_STALE,       /* a reused connection closed unanswered: the origin may have acted */
    LOSS_UNPROCESSED, /* the origin certainly has not */
} Loss;

/* The end is gone, and will not be released. */
void exchange_on_lost(End *end, Failure failure, Loss loss);
