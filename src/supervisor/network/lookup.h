/* Resolving allowed names with c-ares, as the host is set up to but with no search domains. */
#pragma once

#include <event2/event.h>

#include "policy/host.h"

enum { MOST_ADDRESSES = 16 };

/* The two families take turns, IPv4 first. With no addresses, `problem` says why. */
typedef struct {
    Address addresses[MOST_ADDRESSES];
    size_t count;
    const char *problem;
} Answer;

typedef struct Lookups Lookups;
typedef struct Lookup Lookup;
typedef void LookupDone(void *context, const Answer *answer);

Lookups *lookups_new(struct event_base *base);

/* Cancel every lookup first. */
void lookups_free(Lookups *lookups);

/* Calls `done` once, from the event loop, and frees the lookup. An address is its own answer. */
Lookup *lookup_start(Lookups *lookups, const Host *host, LookupDone *done, void *context);
void lookup_cancel(Lookup *lookup);
