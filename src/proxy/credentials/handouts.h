/*
 * What responses hand out: cookies, and an OCI registry's bearer tokens. One that a credential has
 * earned is as good as the credential, so it stays here and the guest gets a stand-in. Of the
 * others only a digest is kept, to tell them from a stranger's. The longest unused make room.
 */
#pragma once

#include "policy/registries/kind.h"
#include "proxy/cache.h"
#include "proxy/credentials/uses.h"

#define STAND_IN_PREFIX "weir_stand_in_"
enum { STAND_IN_DIGITS = 32, STAND_IN_SIZE = sizeof STAND_IN_PREFIX + STAND_IN_DIGITS };

typedef struct {
    View place; /* a host, or a dot and a domain */
    View name, value;
} Item;

#define TOKEN_NAME VIEW(";") /* which no cookie can have */

typedef struct {
    CacheEntry entry; /* its key is the stand-in */
    char stand_in[STAND_IN_SIZE];
    Item item;
    const Site *site; /* that takes the token; NULL for a cookie */
    bool is_foreign;  /* a stranger's key went with the request, and may be what earned it */
    size_t earner_count;
    Secret *earners[]; /* and then the item's text */
} Handout;

/* Keeps what the exchange's credentials have earned. The result lasts until the next call. */
const Handout *handouts_keep(const Exchange *exchange, const Item *item, const Site *site);

/* NULL unless the text is one of this sandbox's stand-ins. */
const Handout *handouts_find(Sidecar *sidecar, View text);

/* Whether the text is a stand-in for what weir's own credentials alone have earned. */
bool handouts_vouch_for(Sidecar *sidecar, View text);

/* After a change of policy: forgets those whose credentials or registries are gone. */
void handouts_follow(Sidecar *sidecar);
void handouts_free(struct Handouts *handouts); /* NULL is fine */

/* For what the guest is given as it is. */
void handouts_remember(Sidecar *sidecar, const Item *item);
bool handouts_recall(Sidecar *sidecar, const Item *item);

/* Makes the request a use of the credentials that earned it, and so subject to their limits. */
void handout_add_uses(const Handout *handout, Exchange *exchange, const Form *form,
                      const char *field);

/* handout_cookies.c and handout_tokens.c. The first two add to the exchange's uses. */
void cookies_choose(Exchange *exchange);
void token_choose(Exchange *exchange);
bool cookie_was_handed_out(Sidecar *sidecar, const Host *host, View name, View value);

/* Whether the request's Authorization is a token from the service of the host to which it goes. */
bool token_is_for_upstream(const Exchange *exchange);

static inline View without_quotes(View value)
{
    bool is_quoted = value.length >= 2 && value.data[0] == '"' && view_ends_with(value, VIEW("\""));
    return is_quoted ? (View){value.data + 1, value.length - 2} : value;
}
