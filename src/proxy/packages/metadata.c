/* Metadata that weir rewrites: a listing loses its refused releases, and links lose the mirror. */
#include <stdlib.h>

#include "base/memory.h"
#include "policy/scan.h"
#include "proxy/filtering.h"
#include "proxy/packages/fetch.h"
#include "proxy/packages/inquiry.h"

typedef struct Listing {
    BodyFilter last; /* passes all on, and fails if no release is left */
    Exchange *exchange;
    bool hides_releases;
    MetadataSpec spec;
    Buffer subject, content_type, user_agent, cause;
    Failure unreadable, emptied;
    size_t kept_count;
    PackageVerdict refused; /* the latest */
} Listing;

/* The checksum of a filtered listing has to be made from the listing. */
static void ask_without_suffix(Exchange *exchange, View suffix)
{
    Request request = exchange_upstream(exchange);
    Span *target = &exchange->detour.target;
    if (!view_ends_with(request.path, suffix))
        return;
    if (target->length == 0)
        *target = exchange->request.target;
    target->length = (uint32_t)(request.path.length - suffix.length);
}

void metadata_prepare(Exchange *exchange)
{
    const Edition *edition = exchange->edition;
    Fetch *fetch = exchange->fetch;
    const Resource *resource = &fetch->resource;
    bool hides_releases =
        resource->type == RESOURCE_LISTING && kind_of(resource)->filter_listing &&
        package_is_restricted(edition->policy, &resource->package, edition->advisories);
    if (!hides_releases && !(resource->has_links && resource->site->mirror))
        return;
    Listing *listing = fetch->listing = NEW(Listing);
    listing->exchange = exchange;
    listing->hides_releases = hides_releases;
    if (names_package(resource))
        package_add_purl(&resource->package, &listing->subject);
    listing->unreadable.reason = &REASON_METADATA_UNREADABLE;
    listing->unreadable.detail = names_package(resource) ? buffer_string(&listing->subject) : NULL;

    /* What the client has in its cache was not filtered, or by other rules. */
    ask_for_whole(&exchange->request);
    head_set(&exchange->request, VIEW("Accept-Encoding"), VIEW("gzip"));
    if (hides_releases && resource->digest_suffix)
        ask_without_suffix(exchange, view_of(resource->digest_suffix));
}

void listing_free(Listing *listing)
{
    if (!listing)
        return;
    buffer_free(&listing->subject);
    buffer_free(&listing->content_type);
    buffer_free(&listing->user_agent);
    buffer_free(&listing->cause);
    free(listing);
}

static const char *refusal_of(void *context, const Package *release)
{
    Listing *listing = context;
    const Edition *edition = listing->exchange->edition;
    Survey *survey = listing->exchange->fetch->survey;
    PackageFacts facts = {
        .advisories = edition->advisories,
        .now = clock_wall(),
        .published = survey ? survey_date(survey, release) : 0,
    };
    PackageVerdict verdict = judge_package(edition->policy, release, &facts);
    if (!package_verdict_stops(&verdict)) {
        listing->kept_count++;
        return NULL;
    }
    listing->refused = verdict;
    buffer_truncate(&listing->cause, 0);
    buffer_format(&listing->cause, "%s: %s", verdict.refusal->explanation, verdict.detail);
    return buffer_string(&listing->cause);
}

static bool pass_on(UNUSED BodyFilter *filter, View *input, Buffer *out, UNUSED Error *error)
{
    buffer_add(out, *input);
    *input = view_after(*input, input->length);
    return true;
}

/* Given an empty listing, a client would say that there is no such package, and not why. */
static bool refuse_if_emptied(BodyFilter *filter, UNUSED Buffer *out, Error *error)
{
    Listing *listing = (Listing *)filter;
    if (listing->kept_count > 0 || !listing->refused.refusal || listing->exchange->status)
        return true;
    listing->emptied = (Failure){.reason = listing->refused.refusal, .rule = listing->refused.rule};
    listing->exchange->fetch->package_is_refused = true;
    return fail(error, "%s; no version is allowed", listing->refused.detail);
}

static void leave_alone(UNUSED BodyFilter *filter)
{
}

static void hide_releases(Listing *listing, const Head *response)
{
    Exchange *exchange = listing->exchange;
    buffer_add(&listing->content_type, head_get(response, VIEW("content-type")));
    buffer_add(&listing->user_agent, head_get(&exchange->request, VIEW("user-agent")));
    listing->spec = (MetadataSpec){
        .resource = &exchange->fetch->resource,
        .content_type = buffer_string(&listing->content_type),
        .user_agent = buffer_string(&listing->user_agent),
        .refusal = refusal_of,
        .context = listing,
    };
    BodyFilter *filter = kind_of(listing->spec.resource)->filter_listing(&listing->spec);
    if (!filter)
        return;
    FilterTraits traits = FILTER_MAY_REFUSE | FILTER_CHANGES_LENGTH;
    listing->last = (BodyFilter){pass_on, refuse_if_emptied, leave_alone};
    filtering_add(exchange, filter_limit(METADATA_LIMIT), traits, &listing->unreadable);
    filtering_add(exchange, filter, traits, &listing->unreadable);
    filtering_add(exchange, &listing->last, traits, &listing->emptied);
}

static bool describes_bytes(View name, UNUSED void *context)
{
    AUTO_BUFFER Buffer lower = {0};
    add_lowered(&lower, name);
    return view_contains(buffer_view(&lower), VIEW("checksum")) ||
           is_one_of(buffer_view(&lower), "etag last-modified expires accept-ranges content-md5 "
                                          "digest content-digest repr-digest x-goog-hash");
}

/* A client that kept our bytes under the origin's ETag would use them under other rules too. */
static void forbid_caching(Head *response)
{
    head_remove_if(response, describes_bytes, NULL);
    head_set(response, VIEW("Cache-Control"), VIEW("no-store"));
}

static void refuse_unreadable(Listing *listing, const char *cause)
{
    const char *subject = listing->unreadable.detail;
    AUTO_FREE char *detail =
        string_format("%s%s%s", subject ? subject : "", subject ? ": " : "", cause);
    exchange_note_failure(listing->exchange,
                          (Failure){&REASON_METADATA_UNREADABLE, .detail = detail});
}

void respond_metadata(Exchange *exchange, Head *response)
{
    const Fetch *fetch = exchange->fetch;
    Listing *listing = fetch->listing;
    if (exchange->inquiry)
        inquiry_on_response(exchange->inquiry, response);
    if (!listing)
        return;
    if (response->status >= 300) {
        /* It was weir that asked for compression, and the client may not know it. */
        static const Failure DAMAGED = {.reason = &REASON_UPSTREAM_MALFORMED};
        if (response->has_body && !filtering_decode(exchange, response, &DAMAGED))
            exchange_note_failure(exchange, (Failure){DAMAGED.reason, .detail = UNKNOWN_CODING});
        return;
    }
    forbid_caching(response);
    if (!response->has_body) {
        head_remove(response, VIEW("content-encoding"));
        if (exchange_method_is(exchange, VIEW("HEAD")))
            response->length = LENGTH_UNKNOWN;
    } else if (fetch->survey && survey_fault(fetch->survey)) {
        refuse_unreadable(listing, survey_fault(fetch->survey));
    } else if (response->status == 206) {
        refuse_unreadable(listing, "the registry sent only a part of it");
    } else if (!filtering_decode(exchange, response, &listing->unreadable)) {
        refuse_unreadable(listing, UNKNOWN_CODING);
    } else {
        if (listing->hides_releases)
            hide_releases(listing, response);
        if (fetch->resource.has_links && fetch->resource.site->mirror)
            filtering_add(exchange, mirror_link_filter(exchange),
                          FILTER_MAY_REFUSE | FILTER_CHANGES_LENGTH, &listing->unreadable);
    }
}
