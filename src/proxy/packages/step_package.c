/* Judges the package that a request is about: a listing by its name, all else by its version. */
#include <stdio.h>

#include "proxy/packages/catalogues.h"
#include "proxy/packages/fetch.h"

/* How long a refusal waits to learn of a version that is allowed. */
#define PATIENCE (5 * SECOND)

static PackageVerdict judge(const Exchange *exchange, const Package *package, bool ignores_age)
{
    const Edition *edition = exchange->edition;
    PackageFacts facts = {edition->advisories, clock_wall(), exchange->fetch->published,
                          ignores_age};
    return judge_package(edition->policy, package, &facts);
}

/* False while the survey is under way. */
static bool has_survey(Exchange *exchange)
{
    Fetch *fetch = exchange->fetch;
    if (!fetch->survey)
        fetch->survey = survey_acquire(exchange, &fetch->resource);
    return !survey_await(fetch->survey, &fetch->waiter, &exchange->task);
}

static bool needs_dates(const Exchange *exchange)
{
    const Resource *resource = &exchange->fetch->resource;
    const RegistryKind *kind = kind_of(resource);
    bool judges_versions = resource->type == RESOURCE_LISTING ? kind->filter_listing != NULL
                                                              : resource->package.version[0] != 0;
    const Policy *policy = exchange->edition->policy;
    return judges_versions && kind->plan_survey &&
           (resource->type == RESOURCE_LISTING
                ? package_may_be_stopped_by_date(policy, &resource->package)
                : package_needs_date(policy, &resource->package));
}

static StepResult deny(Exchange *exchange, Failure failure)
{
    exchange->fetch->package_is_refused = true;
    exchange_note_failure(exchange, failure);
    return STEP_DONE;
}

static void observe(Exchange *exchange, const PackageVerdict *verdict)
{
    Failure denial = {verdict->refusal, verdict->rule, verdict->detail};
    if (!exchange->fetch->observed)
        exchange->fetch->observed = failure_copy(denial);
    exchange_note_denial(exchange, denial, true);
}

static StepResult let_pass(Exchange *exchange, const PackageVerdict *verdict)
{
    if (!verdict->is_observed)
        return STEP_DONE;
    observe(exchange, verdict);
    /* It gets no credential now, so none will take the place of a stranger's. */
    return step_foreign(exchange);
}

static StepResult refuse(Exchange *exchange, const PackageVerdict *verdict)
{
    Fetch *fetch = exchange->fetch;
    Package whole = package_as_a_whole(&fetch->resource.package);
    PackageVerdict on_name = judge(exchange, &whole, true);
    fetch->spares_other_versions = !package_verdict_stops(&on_name);
    AUTO_BUFFER Buffer detail = {0};
    buffer_add(&detail, view_of(verdict->detail));
    /* A lock file's refusal has named its versions already. */
    if (fetch->spares_other_versions && kind_of(&fetch->resource)->read_survey &&
        verdict->refusal != &REASON_PACKAGE_NOT_LISTED && !fetch->patience.expired) {
        if (!fetch->patience.task)
            timeout_set(&exchange->sidecar->loop, &fetch->patience, &exchange->task, PATIENCE);
        if (!has_survey(exchange))
            return STEP_AGAIN;
        const char *newest = survey_newest_allowed(fetch->survey);
        if (newest && strcmp(newest, fetch->resource.package.version) != 0)
            buffer_format(&detail, "; the newest allowed version is %s", newest);
    }
    return deny(exchange, (Failure){verdict->refusal, verdict->rule, buffer_string(&detail)});
}

static StepResult refuse_unreadable(Exchange *exchange, const char *rule)
{
    AUTO_BUFFER Buffer detail = {0};
    package_add_purl(&exchange->fetch->resource.package, &detail);
    buffer_format(&detail, ": %s", survey_fault(exchange->fetch->survey));
    return deny(exchange, (Failure){&REASON_METADATA_UNREADABLE, rule, buffer_string(&detail)});
}

StepResult step_package(Exchange *exchange)
{
    Sidecar *sidecar = exchange->sidecar;
    Fetch *fetch = exchange->fetch;
    if (fetch)
        catalogues_note(sidecar, &fetch->resource);
    if (!fetch || !names_package(&fetch->resource) || exchange->inquiry)
        return STEP_DONE;
    if (policy_advisory_rule(sidecar->policy) && !sidecar->edition->advisories) {
        waiter_join(&packages_of(sidecar)->awaiting_advisories, &fetch->waiter, &exchange->task);
        return STEP_AGAIN;
    }

    const Package *package = &fetch->resource.package;
    Package whole = package_as_a_whole(package);
    bool by_name = fetch->resource.is_judged_by_name;
    PackageVerdict verdict = judge(exchange, by_name ? &whole : package, true);
    if (package_verdict_stops(&verdict))
        return refuse(exchange, &verdict);
    if (by_name)
        return let_pass(exchange, &verdict);
    if (needs_dates(exchange) && !has_survey(exchange))
        return STEP_AGAIN;
    /* A listing goes on even if the survey failed, so that the registry's 404 stays a 404. */
    if (fetch->resource.type == RESOURCE_LISTING)
        return let_pass(exchange, &verdict);

    fetch->published = fetch->survey ? survey_date(fetch->survey, package) : 0;
    verdict = judge(exchange, package, false);
    if (!package_verdict_stops(&verdict))
        return let_pass(exchange, &verdict);
    if (fetch->survey && survey_fault(fetch->survey))
        return refuse_unreadable(exchange, verdict.rule);
    return refuse(exchange, &verdict);
}

void respond_package(Exchange *exchange, Head *response)
{
    Fetch *fetch = exchange->fetch;
    const char *field = kind_of(&fetch->resource)->version_field;
    if (!field || fetch->resource.type != RESOURCE_FILE || response->status >= 400)
        return;
    View version = head_get(response, view_of(field));
    Package package = fetch->resource.package;
    if (!is_made_of(version, "-._+:") || version.length >= sizeof package.version)
        return;
    snprintf(package.version, sizeof package.version, "%.*s", VIEW_ARGS(version));

    /* What allowed the label need not name the version too. */
    PackageVerdict verdict = judge(exchange, &package, true);
    if (verdict.refusal && verdict.refusal != &REASON_PACKAGE_NOT_ALLOWED &&
        verdict.refusal != &REASON_PACKAGE_NOT_LISTED) {
        if (verdict.is_observed)
            observe(exchange, &verdict);
        else
            deny(exchange, (Failure){verdict.refusal, verdict.rule, verdict.detail});
    }
    /* The request that follows a redirect is judged by the label again. */
    if (exchange->failure || !head_get(response, VIEW("location")).data)
        fetch->resource.package = package;
}
