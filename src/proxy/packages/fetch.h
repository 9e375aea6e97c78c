/*
 * A fetch is an exchange with a registry, or with where one has redirected. This is its state, and
 * what the files of this folder ask of each other. pipeline.c has the order of their steps.
 */
#pragma once

#include "base/filters.h"
#include "policy/packages/judge.h"
#include "policy/registries/resource.h"
#include "proxy/cache.h"
#include "proxy/packages/packages.h"
#include "proxy/packages/survey.h"
#include "proxy/pipeline.h"

/* Why a request is made that the guest did not think of: a redirect, or a survey. */
typedef struct {
    Resource resource;
    uint64_t follows; /* the request that was redirected, or 0 */
    Resource first;   /* what the guest asked for, before any redirect */
} Referral;

/* Makes it point into `policy`. False if that lacks its registry. */
bool referral_renew(Referral *referral, const Policy *policy) MUST_USE;

struct Fetch {
    Resource resource;
    Referral *referral; /* or NULL */
    const Site *site;   /* below which the URL lies, or NULL */

    Waiter waiter;
    Timeout patience;
    Survey *survey; /* or NULL */
    Microseconds published;
    bool package_is_refused, spares_other_versions;
    Failure *observed; /* the denial of its package that observe mode let pass, or NULL */

    struct BodyReading *body; /* see step_body.c */
    Buffer refs;              /* of a push */
    struct Listing *listing;  /* see metadata.c; NULL unless the response is rewritten */

    /* Of a download. */
    BodyFilter *digest_checks[2]; /* until the response takes them */
    Failure mismatch;
    Sha256 sha256;
};

/* Makes the exchange a fetch, if it is one. Its host is settled. */
void fetch_begin(Exchange *exchange);

/* Sets `site` and `resource` as `policy` sees the request. False if it is no fetch. */
bool fetch_identify(Fetch *fetch, const Policy *policy, const Request *request);

/* The rules' verdict on any request: `fetch` may be NULL. It allows what a referral does. */
Verdict fetch_judge(const Fetch *fetch, const Policy *policy, const Request *request);

/* Each does nothing for an exchange that is no fetch. */
void fetch_describe(const Exchange *exchange, Record *request);
bool fetch_word_refusal(const Exchange *exchange, View sentence, Wording *wording);
void fetch_abandon_survey(Fetch *fetch);
void fetch_free(Fetch *fetch);

/* Whether the request is one that the kind knows, or follows from one. */
static inline bool fetch_is_recognised(const Fetch *fetch)
{
    return fetch && fetch->resource.type != RESOURCE_NONE;
}

static inline const RegistryKind *kind_of(const Resource *resource)
{
    return resource->site->registry->kind;
}

/* redirect.c. What allows the request, or NULL. Its target becomes the one that was granted. */
const Referral *redirect_find(Exchange *exchange);

/* For cache_sift: whether a grant holds under the new policy of the sidecar. */
bool redirect_grant_stays(CacheEntry *grant, void *sidecar);
/* Adds the absolute URL to which the response redirects. False if it does not. */
bool redirect_location(const Request *request, const Head *response, Buffer *url);

/* mirror.c. A filter that turns the mirror's URLs into the public ones. */
BodyFilter *mirror_link_filter(const Exchange *exchange);

/* request_fields.c, metadata.c, download.c and step_body.c */
void request_fields_trim(Exchange *exchange);
void metadata_prepare(Exchange *exchange);
void listing_free(struct Listing *listing);
void download_prepare(Exchange *exchange);
void download_record(const Exchange *exchange);
void body_reading_free(struct BodyReading *reading);

/* Makes the origin send the whole of what it has now. */
void ask_for_whole(Head *request);
