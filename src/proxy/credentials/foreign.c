/* Refuses a request that brings its own credential. policy/credentials/foreign.h says which. */
#include "policy/credentials/foreign.h"

#include <stdlib.h>

#include "base/text.h"
#include "proxy/credentials/handouts.h"
#include "proxy/credentials/uses.h"
#include "proxy/packages/fetch.h"

enum { LONGEST_NAME = 64 };

typedef struct {
    Holdings holdings;
    Exchange *exchange;
    Request request;
    Uses *uses; /* chosen when they are first asked for */
    bool has_chosen;
} Inspection;

static Inspection *inspection_of(const Holdings *holdings)
{
    return holdings->context;
}

static bool has_key(const Holdings *holdings, View text)
{
    Sidecar *sidecar = inspection_of(holdings)->exchange->sidecar;
    for (size_t i = 0; i < sidecar->keyring->count; i++) {
        const Secret *secret = sidecar->keyring->secrets[i];
        if (view_equals(text, secret->credential->expose ? buffer_view(&secret->value)
                                                         : view_of(secret->placeholder)))
            return true;
    }
    return handouts_vouch_for(sidecar, text) ||
           handouts_recall(sidecar, &(Item){host_view(holdings->request->host), TOKEN_NAME, text});
}

static bool has_cookie(const Holdings *holdings, View name, View value)
{
    return cookie_was_handed_out(inspection_of(holdings)->exchange->sidecar,
                                 holdings->request->host, name, value);
}

static const Credential *replacement(const Holdings *holdings, View name, bool is_in_query)
{
    Inspection *inspection = inspection_of(holdings);
    if (!inspection->has_chosen)
        inspection->uses = uses_choose(inspection->exchange);
    inspection->has_chosen = true;
    const Use *use = uses_find(inspection->uses, name, is_in_query);
    return use ? use->secret->credential : NULL;
}

static void note_foreign(Exchange *exchange, const char *place, View name)
{
    exchange->seems_foreign = true;
    if (!exchange->is_inspected)
        return;
    Request request = exchange_request(exchange);
    exchange->has_foreign_credential = true;
    const Referral *referral = exchange->fetch ? exchange->fetch->referral : NULL;
    if (judge_allows_foreign(exchange->sidecar->policy, &request) ||
        (referral && referral->resource.site->registry->foreign_credentials))
        return;
    AUTO_BUFFER Buffer detail = {0};
    buffer_format(&detail, "the %s ", place);
    text_add_printable(&detail, view_first(name, LONGEST_NAME));
    buffer_add(&detail, VIEW(" holds another; to allow that, set foreign_credentials: true on the "
                             "rule"));
    exchange_note_failure(
        exchange, (Failure){&REASON_FOREIGN_CREDENTIAL, exchange->rule, buffer_string(&detail)});
}

static void inspect_fields(Inspection *inspection, const Head *head, const char *place,
                           bool (*is_foreign)(const Holdings *holdings, View name, View value))
{
    for (size_t i = 0; i < head_count(head) && !inspection->exchange->seems_foreign; i++) {
        View name = head_view(head, head_at(head, i)->name);
        if (is_foreign(&inspection->holdings, name, head_view(head, head_at(head, i)->value)))
            note_foreign(inspection->exchange, place, name);
    }
}

static void inspection_begin(Inspection *inspection, Exchange *exchange)
{
    *inspection = (Inspection){
        .holdings = {exchange->sidecar->policy, &inspection->request,
                     exchange->needs_no_placeholder, has_key, has_cookie, replacement, inspection},
        .exchange = exchange,
        .request = exchange_upstream(exchange),
    };
}

void inspect_trailers(Exchange *exchange, const Head *trailers)
{
    if (!exchange->is_inspected || !trailers)
        return;
    Inspection inspection;
    inspection_begin(&inspection, exchange);
    inspect_fields(&inspection, trailers, "trailer", trailer_is_foreign);
}

static void inspect_all(Inspection *inspection)
{
    Exchange *exchange = inspection->exchange;
    /* The signature in a URL to which a registry has redirected is the registry's. */
    bool is_granted = exchange->fetch && exchange->fetch->referral;
    View parameter = is_granted ? (View){0} : foreign_parameter(&inspection->holdings);
    if (parameter.length > 0)
        note_foreign(exchange, "parameter", parameter);
    inspect_fields(inspection, &exchange->request, "header", header_is_foreign);
    inspect_fields(inspection, &exchange->trailers, "trailer", trailer_is_foreign);
}

StepResult step_foreign(Exchange *exchange)
{
    const Policy *policy = exchange->sidecar->policy;
    if (exchange->inquiry)
        return STEP_DONE;
    exchange->is_inspected = foreign_is_of_concern(policy, &exchange->host);
    /* Observing is for the sake of a later policy, which may be concerned with this host. */
    if (!exchange->is_inspected && !policy_observes(policy))
        return STEP_DONE;
    Inspection inspection;
    inspection_begin(&inspection, exchange);
    inspect_all(&inspection);
    free(inspection.uses);
    return STEP_DONE;
}

Failure review_foreign(Exchange *exchange)
{
    exchange->is_inspected = foreign_is_of_concern(exchange->sidecar->policy, &exchange->host);
    if (!exchange->is_inspected)
        return (Failure){0};
    Inspection inspection;
    inspection_begin(&inspection, exchange);
    /* What counts is which fields were replaced, and not which now would be. */
    inspection.uses = exchange->uses;
    inspection.has_chosen = true;
    exchange->seems_foreign = false;
    inspect_all(&inspection);
    if (!exchange->failure)
        return (Failure){0};
    free(exchange->failure);
    exchange->failure = NULL;
    return (Failure){.reason = &REASON_FOREIGN_CREDENTIAL};
}
