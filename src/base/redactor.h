/*
 * Finds secrets in bytes, and covers them with as many asterisks. Lengths stay as they are, and so
 * does any framing around a secret. A secret is known as it is, in hex and in base64 (both
 * alphabets, at any alignment), and each of those with any of its bytes escaped (escapes.h).
 */
#pragma once

#include "base/body_filter.h"

/* A shorter secret is not looked for: it occurs by chance, and covering it would give it away. */
enum { SHORTEST_REDACTED = 6 };

typedef struct Redactor Redactor;

Redactor *redactor_new(void);
void redactor_free(Redactor *redactor); /* wipes it; NULL is fine */

/* Copies what it needs. Streams that are under way cover it from then on. Repeats cost nothing. */
void redactor_add(Redactor *redactor, View secret);

bool redactor_is_empty(const Redactor *redactor);

/* Covers the secrets in a text that is at hand whole. True if there were any. */
bool redactor_cover(const Redactor *redactor, char *bytes, size_t length);

/*
 * The same for a stream. It holds back the last word until that ends, so lines and events that
 * trickle are passed on as they come. A word is made of letters, digits, the punctuation of tokens
 * and escapes, and any other byte that a secret has. Holding only what does begin a secret would
 * let whoever chooses the text and watches the pieces guess the secret byte by byte.
 */
typedef struct {
    const Redactor *redactor;
    void (*send)(void *context, View bytes); /* is given the caller's own bytes where it can be */
    void *context;
    uint64_t *found; /* counts what is covered, unless it is NULL */

    Buffer held;
    size_t owed; /* how many of the next bytes belong to a secret whose start has been sent */
} Redaction;

void redaction_take(Redaction *redaction, View bytes);

/* Sends what is held, at a place that no secret spans. More may be taken afterwards. */
void redaction_flush(Redaction *redaction);
void redaction_free(Redaction *redaction);

/* A redaction as a filter. */
BodyFilter *redactor_filter(const Redactor *redactor, uint64_t *found);
