#include "proxy/packages/fetch.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/packages/inquiry.h"
#include "trace/timestamp.h"

bool referral_renew(Referral *referral, const Policy *policy)
{
    referral->resource.site = site_counterpart(policy, referral->resource.site);
    if (referral->first.site)
        referral->first.site = site_counterpart(policy, referral->first.site);
    return referral->resource.site != NULL;
}

bool fetch_identify(Fetch *fetch, const Policy *policy, const Request *request)
{
    const Referral *referral = fetch->referral;
    Resource *resource = &fetch->resource;
    bool is_at_site =
        policy_has_site(policy, request->host) && resource_find(policy, request, resource);
    fetch->site = is_at_site ? resource->site : NULL;
    /* A URL that names a package is judged as that package, however the guest came by it. */
    if (referral && !(is_at_site && names_package(resource))) {
        *resource = referral->resource;
        resource->body_is_checked = false;
    }
    return is_at_site || referral;
}

void fetch_begin(Exchange *exchange)
{
    const Policy *policy = exchange->edition->policy;
    const Referral *referral =
        exchange->inquiry ? inquiry_referral(exchange->inquiry) : redirect_find(exchange);
    if (!referral && !policy_has_site(policy, &exchange->host))
        return;
    Fetch *fetch = NEW(Fetch);
    if (referral) {
        fetch->referral = NEW(Referral);
        *fetch->referral = *referral;
    }
    Request request = exchange_request(exchange);
    if (fetch_identify(fetch, policy, &request))
        exchange->fetch = fetch;
    else
        fetch_free(fetch);
}

Verdict fetch_judge(const Fetch *fetch, const Policy *policy, const Request *request)
{
    if (fetch && fetch->referral)
        return judge_redirected(policy, fetch->referral->resource.site->registry, request);
    return judge_found(policy, request, fetch ? &fetch->resource : NULL);
}

void ask_for_whole(Head *request)
{
    static const char *const partial[] = {"range",    "if-range",          "if-none-match",
                                          "if-match", "if-modified-since", "if-unmodified-since"};
    for (size_t i = 0; i < COUNT(partial); i++)
        head_remove(request, view_of(partial[i]));
}

StepResult step_prepare(Exchange *exchange)
{
    if (fetch_is_recognised(exchange->fetch) && !exchange->inquiry) {
        request_fields_trim(exchange);
        metadata_prepare(exchange);
        download_prepare(exchange);
    }
    return STEP_DONE;
}

void fetch_describe(const Exchange *exchange, Record *request)
{
    const Fetch *fetch = exchange->fetch;
    if (!fetch)
        return;
    if (names_package(&fetch->resource)) {
        AUTO_BUFFER Buffer purl = {0};
        package_add_purl(&fetch->resource.package, &purl);
        record_text(request, FIELD_PURL, buffer_view(&purl));
    }
    if (fetch->published)
        record_text(request, FIELD_PUBLISHED, timestamp_format(&(Timestamp){0}, fetch->published));
    record_text(request, FIELD_REFS, buffer_view(&fetch->refs));
    if (exchange->detour.url)
        record_text(request, FIELD_VIA, host_view(&exchange->detour.url->host));
    if (fetch->referral && fetch->referral->follows)
        record_number(request, FIELD_FOLLOWS, fetch->referral->follows);
    if (exchange->inquiry)
        record_text(request, FIELD_INITIATOR, VIEW("weir"));
}

bool fetch_word_refusal(const Exchange *exchange, View sentence, Wording *wording)
{
    if (!exchange->fetch || !failure_is_denial(*exchange->failure))
        return false;
    const Resource *resource = &exchange->fetch->resource;
    Request request = exchange_request(exchange);
    /* Kinds compare reasons by address, and the failure has a copy. */
    const Reason *known = reason_find(view_of(exchange->failure->reason->code));
    wording->reason = known ? known : exchange->failure->reason;
    wording->spares_other_versions = exchange->fetch->spares_other_versions;
    return kind_of(resource)->word_refusal &&
           kind_of(resource)->word_refusal(resource, &request,
                                           head_get(&exchange->request, VIEW("user-agent")),
                                           sentence, wording);
}

void fetch_abandon_survey(Fetch *fetch)
{
    if (!fetch)
        return;
    waiter_leave(&fetch->waiter);
    survey_release(fetch->survey);
    fetch->survey = NULL;
}

void fetch_free(Fetch *fetch)
{
    if (!fetch)
        return;
    fetch_abandon_survey(fetch);
    timeout_clear(&fetch->patience);
    body_reading_free(fetch->body);
    listing_free(fetch->listing);
    for (size_t i = 0; i < COUNT(fetch->digest_checks); i++)
        if (fetch->digest_checks[i])
            fetch->digest_checks[i]->free(fetch->digest_checks[i]);
    buffer_free(&fetch->refs);
    free(fetch->referral);
    free(fetch->observed);
    free(fetch);
}
