/*
 * The supervisor's own HTTP client: POSTs to one URL, one at a time, each on a new connection. The
 * host needs no allow rule, but is dialled like any other. TLS is verified, no redirect is
 * followed, and the bytes of a request and of its reply's body are wiped.
 */
#pragma once

#include "proxy/http/message.h"
#include "supervisor/network/dial.h"

typedef struct Poster Poster;

/* All is borrowed for as long as the poster lasts. */
typedef struct {
    Url url;
    const char *rule;     /* the place in the policy that names it */
    const Ranges *opened; /* that the guard opens for its host; or NULL */
    Microseconds timeout; /* for the whole of one POST */
    size_t reply_limit;   /* of a reply's body */

    /* Paths of PEM files, or NULL: roots in place of the host's, and what to show the server. */
    const char *roots, *certificate, *key;
} PosterSpec;

/* It lasts for the call that gets it. With a failure, there is no head and no body. */
typedef struct {
    Failure failure;
    const Head *head;
    View body;
} Reply;

/* Called once, from the event loop. It may post again, or free the poster. */
typedef void PostDone(void *context, const Reply *reply);

Poster *poster_new(const Uplink *uplink, const PosterSpec *spec, Error *error);

/* Abandons a POST that is under way. */
void poster_free(Poster *poster);

/* Copies `headers` and `body`. None may be under way. */
void poster_post(Poster *poster, const Head *headers, View body, PostDone *done, void *context);
