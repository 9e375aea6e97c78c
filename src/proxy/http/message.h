/*
 * The one form of an HTTP message's head, whichever version it came in or leaves in.
 *
 * A head owns its text, and its parts are spans of that text. A parser adds the parts, and then
 * head_settle (hop.h) takes out all that belongs to one hop.
 */
#pragma once

#include "base/buffer.h"
#include "policy/limits.h"
#include "policy/url.h"
#include "proxy/failure.h"

typedef struct {
    uint32_t start, length;
} Span;

typedef struct {
    Span name, value;
    bool secret;
} Header;

#define LENGTH_UNKNOWN UINT64_MAX

/* `(Head){0}` is empty. Trailers are a head with nothing but headers. */
typedef struct {
    Buffer text, headers;
    Span method, target, authority; /* of a request */
    Span phrase;                    /* of a response; may be empty */
    int status;                     /* 0 in a request */

    /* Set by head_settle. */
    uint64_t length; /* Content-Length, which a response to HEAD has without a body */
    bool chunked;
    bool websocket;      /* asks for that upgrade, or grants it */
    bool takes_trailers; /* TE: trailers */

    bool has_body;   /* set by the parser */
    bool from_http2; /* so its names are in lower case */
} Head;

static inline View head_view(const Head *head, Span span)
{
    return span.length ? (View){head->text.storage + span.start, span.length} : (View){0};
}

static inline size_t head_count(const Head *head)
{
    return buffer_length(&head->headers) / sizeof(Header);
}

static inline Header *head_at(const Head *head, size_t index)
{
    return (Header *)(void *)head->headers.storage + index;
}

/* The bytes of its parts, without any framing. */
size_t head_size(const Head *head);

/* Adds to a span that is empty or was the last to be added to. `text` is not the head's own. */
void head_extend(Head *head, Span *span, View text);

/* The same with the URL's host, and its port unless that is the scheme's own. */
void head_extend_authority(Head *head, Span *span, const Url *url);

/* The result lasts until the next header is added. */
Header *head_add(Head *head, View name, View value);

/* `other` may be NULL. */
void head_add_all(Head *head, const Head *other);

/* The first value of that name; `data` is NULL when there is none. */
View head_get(const Head *head, View name);
void head_remove(Head *head, View name);
void head_remove_if(Head *head, bool (*is_unwanted)(View name, void *context), void *context);

/* In place of all of that name. */
Header *head_set(Head *head, View name, View value);

/* What Content-Encoding says. Several codings are CODING_OTHER. */
typedef enum { CODING_NONE, CODING_GZIP, CODING_DEFLATE, CODING_OTHER } Coding;
Coding head_coding(const Head *head);
#define UNKNOWN_CODING "its Content-Encoding is neither gzip nor deflate"

/* The limit that the head would pass with `more` bytes, or NULL. */
const Reason *head_exceeds(const Head *head, const Limits *limits, size_t more);

Head head_copy(const Head *head) MUST_USE;

/* Leaves `head` empty. */
Head head_take(Head *head) MUST_USE;
void head_free(Head *head);

/* Limits for what an origin sends, which no policy changes. */
extern const Limits RESPONSE_LIMITS;
