/*
 * One connection upstream, directly or through the parent proxy. The host is resolved once, and its
 * address is guarded and recorded before the connect. The caller has judged the host itself.
 */
#pragma once

#include "policy/rule.h"
#include "proxy/failure.h"
#include "supervisor/network/lookup.h"

/* What a sandbox's connections have in common. All of it is borrowed. */
typedef struct {
    struct event_base *base;
    const Policy *policy;
    const Buffer *parent_login;                /* "user:password", or empty; it may change */
    bool (*record)(void *context, View batch); /* false if it was not written */
    void *context;
} Uplink;

typedef struct {
    Host host;
    uint16_t port;
    const char *rule;       /* the place in the policy that calls for it */
    uint64_t connection;    /* the guest's */
    bool is_own;            /* weir makes it for itself, and so there is no `connection` */
    const Ranges *opened;   /* that the guard opens for it, besides what allow rules do; or NULL */
    const Reason *observed; /* why it would be refused but for observe mode, or NULL */
} DialSpec;

typedef struct Dial Dial;

/* Gets the socket, or -1 and a failure that lasts for the call. It must free the dial. */
typedef void DialDone(void *context, int fd, Failure failure);

Dial *dial_new(const Uplink *uplink, Lookups *lookups, const DialSpec *spec, DialDone *done,
               void *context);
void dial_free(Dial *dial);

/* Call one of these, once. Either may call `done` before it returns. */
void dial_begin(Dial *dial);
void dial_refuse(Dial *dial, Failure failure);

/* What the guard has admitted for it, as proxy/route.h has that. */
View dial_route(const Dial *dial);
