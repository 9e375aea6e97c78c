/* Does the request name the host that its connection does, and does the policy allow it? */
#include <stdlib.h>

#include "proxy/packages/fetch.h"
#include "proxy/pipeline.h"

static bool same_host(const Host *a, const Host *b)
{
    return view_equals(host_view(a), host_view(b));
}

/* From here on, the one value that is judged, dialled, recorded and sent is `exchange->host`. */
static Failure settle_host(Exchange *exchange)
{
    const Guest *guest = exchange->guest;
    Head *head = &exchange->request;
    View authority = head_view(head, head->authority);
    uint16_t port = 0;
    if (authority.length == 0) {
        exchange->host = guest->destination;
    } else if (!host_parse_authority(authority, &exchange->host, &port)) {
        exchange->host = guest->destination;
        return (Failure){.reason = &REASON_BAD_HOST};
    }
    if (!same_host(&exchange->host, &guest->destination) || (port && port != guest->port) ||
        (guest->server_name.length > 0 && !same_host(&exchange->host, &guest->server_name)))
        return (Failure){.reason = &REASON_HOST_MISMATCH};

    if (!view_equals(authority, host_view(&exchange->host))) {
        head->authority = (Span){0};
        head_extend(head, &head->authority, host_view(&exchange->host));
        if (port) {
            Buffer suffix = {0};
            buffer_format(&suffix, ":%u", port);
            head_extend(head, &head->authority, buffer_view(&suffix));
            buffer_free(&suffix);
        }
    }
    return (Failure){0};
}

static const Reason *limit_passed(const Exchange *exchange)
{
    const Head *head = &exchange->request;
    uint64_t limit = exchange->sidecar->limits->body;
    if (limit > 0 && head->has_body && head->length != LENGTH_UNKNOWN && head->length > limit)
        return &REASON_BODY_LIMIT;
    return loop_memory_is_exhausted(&exchange->sidecar->loop) ? &REASON_BUFFER_LIMIT : NULL;
}

/* What a forbidden address was asked, and under which name, matters less than that it was. */
static Failure prefer_destination(const Exchange *exchange, Failure otherwise)
{
    const Guest *guest = exchange->guest;
    Verdict verdict =
        judge_destination(exchange->sidecar->policy, &guest->destination, guest->port);
    bool says_more = verdict_stops(verdict) && (verdict.refusal != &REASON_NOT_ALLOWED ||
                                                otherwise.reason != &REASON_HOST_MISMATCH);
    return says_more ? failure_of(verdict) : otherwise;
}

static Failure judge(Exchange *exchange)
{
    Failure failure = settle_host(exchange);
    if (exchange->failure && failure_is_denial(*exchange->failure))
        failure = *exchange->failure;
    exchange->is_malformed = failure.reason != NULL;
    if (failure.reason)
        return prefer_destination(exchange, failure);

    fetch_begin(exchange);
    Request request = exchange_request(exchange);
    Verdict verdict = fetch_judge(exchange->fetch, exchange->edition->policy, &request);
    if (verdict.is_observed)
        exchange_note_denial(exchange, failure_of(verdict), true);
    else
        failure = failure_of(verdict);
    if (!failure.reason)
        failure.reason = limit_passed(exchange);
    return failure;
}

StepResult step_judge(Exchange *exchange)
{
    Failure failure = judge(exchange);
    exchange->rule = failure.rule;
    if (failure.reason) {
        Failure *earlier = exchange->failure;
        exchange->failure = failure_copy(failure);
        free(earlier);
    }
    return STEP_DONE;
}
