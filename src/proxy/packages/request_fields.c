/*
 * A download keeps only the header fields that it needs. Others can make it a different request
 * from the one that was judged (X-HTTP-Method-Override, X-Original-URL), or choose where the
 * registry redirects, and so what is granted (X-Forwarded-Host).
 */
#include "proxy/credentials/keyring.h"
#include "proxy/packages/fetch.h"

#define NEEDED                                                                                  \
    "accept accept-encoding user-agent cache-control pragma range if-range if-match "           \
    "if-none-match if-modified-since if-unmodified-since content-type content-encoding expect " \
    "git-protocol cargo-protocol disable-module-fetch"
#define LOGINS "authorization cookie private-token job-token deploy-token x-jfrog-art-api"

static bool is_named(View name, const char *names)
{
    return any_word(name, names, view_equals_caseless);
}

static bool serves_credential(const Exchange *exchange, View name)
{
    const Sidecar *sidecar = exchange->sidecar;
    Request request = exchange_upstream(exchange);
    for (size_t i = 0; i < sidecar->keyring->count; i++) {
        const Credential *credential = sidecar->keyring->secrets[i]->credential;
        bool has_form =
            (credential->basic.is_set || credential->aws.is_set) && is_named(name, "authorization");
        has_form |= credential->aws.is_set && is_named(name, "x-amz-date x-amz-content-sha256");
        for (size_t j = 0; j < LENGTH(credential->header); j++)
            has_form |= is_named(name, credential->header->items[j].name);
        if (has_form && credential_covers(sidecar->policy, credential, &request))
            return true;
    }
    return false;
}

/* Shared storage logs a request for whoever has signed it, and that may be anyone. */
static bool is_at_storage(const Exchange *exchange)
{
    const Policy *policy = exchange->edition->policy;
    Request request = exchange_request(exchange);
    return !policy_has_site(policy, request.host) && judge_request(policy, &request).refusal;
}

static bool is_needless(View name, void *exchange)
{
    return !is_named(name, NEEDED) && !serves_credential(exchange, name);
}

static bool is_needless_and_no_login(View name, void *exchange)
{
    return !is_named(name, LOGINS) && is_needless(name, exchange);
}

void request_fields_trim(Exchange *exchange)
{
    const Registry *registry = exchange->fetch->resource.site->registry;
    if (registry->is_watched && !registry->is_judged)
        return;
    head_remove_if(&exchange->request,
                   is_at_storage(exchange) ? is_needless : is_needless_and_no_login, exchange);
}
