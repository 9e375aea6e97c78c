/*
 * A registry's redirect grants its one URL for a short while. Anyone can own a bucket on the
 * storage that it names, so the rest of that host stays closed.
 */
#include <stdlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "proxy/packages/fetch.h"
#include "proxy/packages/location.h"

/* apt puts a redirected download at the end of its queue. */
#define GRANT_TIME (5 * MINUTE)
#define GRANTS_LIMIT (8 * MIB)

typedef struct {
    CacheEntry entry;
    Referral referral;
    Buffer key, target;
} Grant;

/* Clients differ in what they percent-encode. Whichever spelling finds a grant, its own is sent. */
static void add_key(Buffer *key, const Url *url)
{
    buffer_format(key, "%d %s %u ", url->secure, url->host.text, url->port);
    percent_decode(key, url->path);
    buffer_add_byte(key, '?');
    percent_decode(key, url->query);
}

const Referral *redirect_find(Exchange *exchange)
{
    Sidecar *sidecar = exchange->sidecar;
    if (!sidecar->packages || sidecar->packages->grants.size == 0)
        return NULL;
    Request request = exchange_request(exchange);
    if (request.has_body || request.websocket ||
        !(exchange_method_is(exchange, VIEW("GET")) || exchange_method_is(exchange, VIEW("HEAD"))))
        return NULL;
    AUTO_BUFFER Buffer key = {0};
    add_key(&key, &(Url){.secure = request.secure,
                         .host = *request.host,
                         .port = request.port,
                         .path = request.path,
                         .query = request.query});
    const Grant *grant =
        (Grant *)cache_find(&sidecar->packages->grants, buffer_view(&key), sidecar->loop.now);
    if (!grant)
        return NULL;
    exchange->request.target = (Span){0};
    head_extend(&exchange->request, &exchange->request.target, buffer_view(&grant->target));
    return &grant->referral;
}

static bool is_redirect(const Head *response)
{
    return response->status / 100 == 3 && response->status != 304 &&
           head_get(response, VIEW("location")).length > 0;
}

bool redirect_location(const Request *request, const Head *response, Buffer *url)
{
    return is_redirect(response) &&
           location_resolve(request, head_get(response, VIEW("location")), url);
}

static void forget(CacheEntry *entry)
{
    Grant *grant = (Grant *)entry;
    buffer_free(&grant->key);
    buffer_free(&grant->target);
    free(grant);
}

bool redirect_grant_stays(CacheEntry *grant, void *sidecar)
{
    return referral_renew(&((Grant *)grant)->referral, ((const Sidecar *)sidecar)->policy);
}

void respond_redirect(Exchange *exchange, Head *response)
{
    Sidecar *sidecar = exchange->sidecar;
    const Fetch *fetch = exchange->fetch;
    Request request = exchange_request(exchange);
    AUTO_BUFFER Buffer text = {0};
    Url url;
    Error ignored;
    if (exchange->inquiry || !is_redirect(response))
        return;
    /* A client may make sense of it all the same, and what it then fetched would go unchecked. */
    if (!redirect_location(&request, response, &text) ||
        !url_parse(buffer_view(&text), &url, &ignored)) {
        exchange_note_failure(exchange, (Failure){&REASON_UPSTREAM_MALFORMED,
                                                  .detail = "a redirect to no http or https URL"});
        return;
    }
    /* Of several, clients differ in which they take. */
    AUTO_FREE char *location = string_copy(head_get(response, VIEW("location")));
    head_set(response, VIEW("Location"), view_of(location));
    /* From its cache, a client would follow it after the grant has lapsed. */
    head_set(response, VIEW("Cache-Control"), VIEW("no-store"));

    Referral referral = {fetch->resource, exchange->id,
                         fetch->referral ? fetch->referral->first : fetch->resource};
    if (exchange->edition != sidecar->edition && !referral_renew(&referral, sidecar->policy))
        return;
    Grant *grant = NEW(Grant);
    grant->referral = referral;
    add_key(&grant->key, &url);
    buffer_add(&grant->target,
               view_after(buffer_view(&text), (size_t)(url.path.data - buffer_data(&text))));
    grant->entry = (CacheEntry){
        .key = buffer_view(&grant->key),
        .expiry = sidecar->loop.now + GRANT_TIME,
        .forget = forget,
    };
    cache_put(&packages_of(sidecar)->grants, &grant->entry,
              sizeof *grant + grant->key.capacity + grant->target.capacity,
              MIN(GRANTS_LIMIT, sidecar->limits->buffers / 8), sidecar->loop.now);
}
