/* What a new policy's rules make of a request that an earlier one allowed: see proxy/swap.c. */
#include "proxy/packages/fetch.h"
#include "proxy/pipeline.h"

/* The request as the new policy sees it. */
typedef struct {
    const Policy *policy;
    Referral referral;
    Fetch room, *fetch; /* the second is NULL if it is no fetch */
} Review;

static void review_begin(Review *review, const Exchange *exchange)
{
    *review = (Review){.policy = exchange->sidecar->policy};
    if (exchange->fetch && exchange->fetch->referral) {
        review->referral = *exchange->fetch->referral;
        if (referral_renew(&review->referral, review->policy))
            review->room.referral = &review->referral;
    }
    Request request = exchange_request(exchange);
    if (fetch_identify(&review->room, review->policy, &request))
        review->fetch = &review->room;
}

static Failure outdated(const char *detail)
{
    return (Failure){&REASON_POLICY_CHANGED, .detail = detail};
}

static const char *mirror_of(const Fetch *fetch)
{
    return fetch_is_recognised(fetch) && fetch->site && fetch->site->mirror
               ? fetch->site->mirror->text
               : NULL;
}

/* The body has gone by, so its verdict stands only if it would be the same. */
static bool is_body_settled(const Exchange *exchange, const Fetch *new)
{
    const Fetch *old = exchange->fetch;
    if (!fetch_is_recognised(new) || !new->resource.body_is_checked)
        return true;
    if (!fetch_is_recognised(old) || !old->resource.body_is_checked || exchange->observed)
        return false;
    AUTO_BUFFER Buffer before = {0}, after = {0};
    strings_spell(old->resource.site->registry->push, &before);
    strings_spell(new->resource.site->registry->push, &after);
    return buffer_length(&old->refs) == 0 || view_equals(buffer_view(&before), buffer_view(&after));
}

Failure review_rules(Exchange *exchange)
{
    Review review;
    review_begin(&review, exchange);
    const Fetch *fetch = review.fetch;
    Request asked = exchange_request(exchange), sent = exchange_upstream(exchange);
    Verdict verdict = fetch_judge(fetch, review.policy, &asked);
    if (!verdict.refusal && mirror_of(fetch) && exchange->detour.url)
        verdict =
            judge_mirrored(review.policy, fetch->site, fetch->referral ? NULL : &asked, &sent);
    /* What is only observed gets no credential. */
    if (verdict_stops(verdict) || (verdict.refusal && exchange->uses))
        return failure_of(verdict);
    if (!view_equals(view_of(mirror_of(exchange->fetch)), view_of(mirror_of(fetch))))
        return outdated("the registry's `mirror` has changed");
    if (!policy_observes(review.policy) && !is_body_settled(exchange, fetch))
        return outdated("the rules about what may be pushed have changed");
    return (Failure){0};
}

/* A file that is on its way is checked against the digests that were listed when it set out. */
static bool has_other_digests(const Exchange *exchange, const Package *package)
{
    AUTO_BUFFER Buffer before = {0}, after = {0};
    package_add_digests(exchange->sidecar->policy, package, &after);
    if (exchange->fetch)
        package_add_digests(exchange->edition->policy, package, &before);
    return buffer_length(&after) > 0 && !view_equals(buffer_view(&before), buffer_view(&after));
}

Failure *review_package(const Exchange *exchange)
{
    Review review;
    review_begin(&review, exchange);
    if (!review.fetch || !names_package(&review.fetch->resource))
        return NULL;
    const Resource *resource = &review.fetch->resource;
    bool by_name = resource->is_judged_by_name || resource->type == RESOURCE_LISTING;
    Package package = by_name ? package_as_a_whole(&resource->package) : resource->package;
    PackageFacts facts = {exchange->sidecar->edition->advisories, clock_wall(),
                          exchange->fetch ? exchange->fetch->published : 0, .ignores_age = by_name};
    PackageVerdict verdict = judge_package(review.policy, &package, &facts);
    if (package_verdict_stops(&verdict) || (verdict.refusal && exchange->uses))
        return failure_by_change((Failure){verdict.refusal, verdict.rule, verdict.detail});
    if (resource->type == RESOURCE_FILE && has_other_digests(exchange, &package))
        return failure_by_change(outdated("other digests are listed for the file"));
    return NULL;
}
