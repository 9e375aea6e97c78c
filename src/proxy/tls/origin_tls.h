/* TLS towards origins. A handshake completes only with a trusted certificate for the host. */
#pragma once

#include <openssl/types.h>

#include "policy/host.h"

typedef struct OriginTls OriginTls;

/* Borrows two PEM bundles of roots: the host's and the policy's. */
OriginTls *origin_tls_create(View system_roots, View policy_roots);
void origin_tls_free(OriginTls *tls);

/*
 * Borrows another policy's roots in place of the old, which are still there. True if they differ,
 * and then each connection must be asked about, and a handshake that is under way given up.
 */
bool origin_tls_trust(OriginTls *tls, View policy_roots);
bool origin_tls_still_trusts(OriginTls *tls, SSL *connection);

SSL *origin_tls_new(OriginTls *tls, const Host *host, bool offer_http2);
