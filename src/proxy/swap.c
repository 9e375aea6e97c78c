/*
 * A request that is not in the log yet starts afresh under the new policy. One that is, is judged
 * again, and either is cut or goes on. It keeps the edition that it was recorded under, since its
 * filters and its fetch point into that; its budgets and credentials are the new policy's.
 */
#include "proxy/swap.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/accounts.h"
#include "proxy/credentials/handouts.h"
#include "proxy/packages/fetch.h"
#include "proxy/packages/packages.h"
#include "proxy/pipeline.h"
#include "proxy/route.h"
#include "proxy/tls/origin_tls.h"
#include "proxy/tunnel.h"

static Failure review_body(Exchange *exchange)
{
    const Head *head = &exchange->request;
    uint64_t limit = exchange->sidecar->limits->body;
    uint64_t length =
        head->has_body && head->length != LENGTH_UNKNOWN ? head->length : exchange->bytes_sent;
    bool is_over = limit > 0 && length > limit && !head->websocket && !exchange->request_ended;
    return (Failure){.reason = is_over ? &REASON_BODY_LIMIT : NULL};
}

/* Why the request may not go on, or NULL. Released by free. */
static Failure *review(Exchange *exchange)
{
    static Failure (*const REVIEWS[])(Exchange * exchange) = {
        review_rules, review_body, review_credentials, review_foreign, review_scrub,
    };
    for (size_t i = 0; i < COUNT(REVIEWS); i++) {
        Failure cause = REVIEWS[i](exchange);
        if (cause.reason)
            return failure_by_change(cause);
    }
    return review_package(exchange);
}

static void reach_exchange(Exchange *exchange)
{
    if (!exchange->recorded && !exchange->inquiry) {
        pipeline_rewind(exchange);
        return;
    }
    free(exchange->accounts);
    exchange->accounts = NULL;
    if (exchange->failure && exchange->recorded) {
        fetch_abandon_survey(exchange->fetch);
        return;
    }
    /* Those who wait for an inquiry start afresh, and ask again if the new policy needs to know. */
    AUTO_FREE Failure *failure = exchange->inquiry
                                     ? failure_copy((Failure){.reason = &REASON_POLICY_CHANGED})
                                     : review(exchange);
    if (failure)
        exchange_give_up(exchange, *failure);
    else
        exchange->accounts = exchange_find_accounts(exchange);
}

void swap_reach_all(Sidecar *sidecar, const Policy *old)
{
    Table old_accounts = sidecar->accounts;
    sidecar->accounts = (Table){0};
    bool has_other_roots =
        origin_tls_trust(sidecar->origin_tls, policy_upstream_authorities(sidecar->policy));
    handouts_follow(sidecar);
    packages_follow(sidecar);
    /* Routes first, so that the dead ones have left their pools when a request next looks there. */
    routes_review(sidecar, old, has_other_roots);
    tunnels_review(sidecar);
    for (Exchange *exchange = LIST_FIRST(&sidecar->exchanges), *next; exchange; exchange = next) {
        next = LIST_NEXT(exchange, link);
        reach_exchange(exchange);
    }
    dialler_ask_again(&sidecar->dialler);
    table_free_values(&old_accounts); /* what was spent stays in the tallies */
}
