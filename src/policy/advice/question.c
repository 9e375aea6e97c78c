#include "policy/advice/question.h"

#include "policy/credentials/foreign.h"
#include "policy/registries/resource.h"

typedef struct {
    const Policy *policy;
    const Question *question;
    Answer *answer;
} Hearing;

/* Takes one step's verdict. False if that ends the request. */
static bool passes(const Hearing *hearing, Verdict verdict)
{
    Answer *answer = hearing->answer;
    if (!verdict.refusal)
        return true;
    answer->is_enforced = !verdict.is_observed;
    if (answer->is_enforced || !answer->verdict.refusal)
        answer->verdict = verdict;
    return !answer->is_enforced;
}

static bool is_request(const Question *question, const Answer *answer)
{
    return question->request.method.length > 0 && answer->protocol == PROTOCOL_HTTP;
}

static void recognise(const Hearing *hearing)
{
    const Question *question = hearing->question;
    Resource *resource = &hearing->answer->resource;
    if (!resource_find(hearing->policy, &question->request, resource))
        return;
    if (names_package(resource))
        hearing->answer->package = &resource->package;
    if (resource->site->mirror && (resource->type != RESOURCE_NONE || question->referrer))
        hearing->answer->mirror = &resource->site->mirror->url;
}

static bool passes_rules(const Hearing *hearing)
{
    const Policy *policy = hearing->policy;
    const Question *question = hearing->question;
    const Request *request = &question->request;
    const Resource *resource = &hearing->answer->resource;
    Verdict verdict;
    if (!is_request(question, hearing->answer))
        verdict = judge_destination(policy, request->host, request->port);
    else if (question->referrer)
        verdict = judge_redirected(policy, question->referrer, request);
    else
        verdict = judge_found(policy, request, resource->site ? resource : NULL);
    if (!verdict.refusal)
        hearing->answer->verdict = verdict;
    bool lacks_tunnel = question->needs_tunnel && hearing->answer->protocol == PROTOCOL_HTTP;
    return passes(hearing, verdict) &&
           (!lacks_tunnel || passes(hearing, (Verdict){.refusal = &REASON_NOT_HTTP}));
}

Request answer_as_sent(const Question *question, const Answer *answer, Buffer *path)
{
    Request request = question->request;
    if (!answer->mirror)
        return request;
    site_add_mirrored_path(answer->resource.site, request.path, path);
    request.host = &answer->mirror->host;
    request.port = answer->mirror->port;
    request.secure = answer->mirror->secure;
    request.path = buffer_view(path);
    return request;
}

static bool passes_mirror(const Hearing *hearing)
{
    const Question *question = hearing->question;
    if (!hearing->answer->mirror)
        return true;
    const Site *site = hearing->answer->resource.site;
    AUTO_BUFFER Buffer path = {0};
    Request sent = answer_as_sent(question, hearing->answer, &path);
    const Request *asked = question->referrer ? NULL : &question->request;
    return passes(hearing, judge_mirrored(hearing->policy, site, asked, &sent));
}

static bool passes_foreign(const Hearing *hearing)
{
    const Question *question = hearing->question;
    return question->request.query.length == 0 || question->referrer ||
           !is_request(question, hearing->answer) ||
           !url_is_foreign(hearing->policy, &question->request,
                           hearing->answer->verdict.is_observed) ||
           passes(hearing, (Verdict){.refusal = &REASON_FOREIGN_CREDENTIAL,
                                     .rule = hearing->answer->verdict.refusal
                                                 ? NULL
                                                 : hearing->answer->verdict.rule});
}

static bool passes_package(const Hearing *hearing)
{
    Answer *answer = hearing->answer;
    const Package *package = answer->package;
    if (!package)
        return true;
    Package whole;
    PackageFacts facts = hearing->question->facts;
    bool is_in_url = names_package(&answer->resource);
    if (is_in_url && answer->resource.is_judged_by_name) {
        whole = package_as_a_whole(package);
        package = &whole;
    }
    bool has_age = package->version[0] && !(is_in_url && answer->resource.type == RESOURCE_LISTING);
    if (is_in_url && !answer->resource.site->registry->kind->has_dates)
        facts = (PackageFacts){.advisories = facts.advisories}; /* a run would find no date */
    answer->awaits_date =
        has_age && facts.ignores_age && package_needs_date(hearing->policy, package);
    facts.ignores_age |= !has_age;
    PackageVerdict verdict = judge_package(hearing->policy, package, &facts);
    answer->on_package = verdict;
    return passes(hearing, (Verdict){verdict.refusal, verdict.rule, answer->on_package.detail,
                                     verdict.is_observed}) &&
           (!verdict.is_observed || passes_foreign(hearing));
}

static bool passes_guard(const Hearing *hearing)
{
    const Question *question = hearing->question;
    const Url *mirror = hearing->answer->mirror;
    const Host *host = mirror ? &mirror->host : question->request.host;
    if (!question->address || host->is_address) /* the rules have judged that */
        return true;
    const ParentProxy *parent = policy_parent_proxy(hearing->policy, host);
    return (parent && !parent->resolve) ||
           passes(hearing, judge_address(hearing->policy, host,
                                         mirror ? mirror->port : question->request.port,
                                         *question->address, (OwnAddresses){0}));
}

void question_answer(const Policy *policy, const Question *question, Answer *answer)
{
    static bool (*const STEPS[])(const Hearing *) = {passes_rules, passes_mirror, passes_foreign,
                                                     passes_package, passes_guard};
    const Hearing hearing = {policy, question, answer};
    const Request *request = &question->request;
    /* Field by field, since clearing all of it would cost more than most verdicts. */
    answer->verdict = (Verdict){0};
    answer->is_enforced = answer->awaits_date = false;
    answer->resource.site = NULL;
    answer->package = question->package;
    answer->mirror = NULL;
    answer->on_package.refusal = NULL;
    answer->protocol =
        request->host ? judge_protocol(policy, request->host, request->port) : PROTOCOL_HTTP;
    if (!request->host) {
        passes_package(&hearing);
        return;
    }
    if (is_request(question, answer))
        recognise(&hearing);
    for (size_t step = 0; step < COUNT(STEPS) && STEPS[step](&hearing);)
        step++;
}

const Credential *answer_next_credential(const Policy *policy, const Question *question,
                                         const Answer *answer, const Credential *previous)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    if (count == 0 || !is_request(question, answer))
        return NULL;
    AUTO_BUFFER Buffer path = {0};
    Request sent = answer_as_sent(question, answer, &path);
    for (const Credential *next = previous ? previous + 1 : credentials; next < credentials + count;
         next++)
        if (credential_covers(policy, next, &sent))
            return next;
    return NULL;
}
