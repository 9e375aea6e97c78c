/* A sandbox's own certificate authority, and the certificates that it signs. All keys are P-256. */
#pragma once

#include <openssl/types.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "policy/host.h"

/* How long a certificate from authority_sign may be used before it is signed again. */
#define CERTIFICATE_RENEWAL (30 * DAY)

typedef struct {
    X509 *certificate;
    EVP_PKEY *key;
} Authority;

/* `now` is wall time, here and below. */
bool authority_create(Authority *authority, const char *sandbox, Microseconds now, Error *error)
    MUST_USE;
void authority_free(Authority *authority);

/* The certificate and the private key, for the sidecar. */
void authority_export(const Authority *authority, Buffer *out);
bool authority_import(Authority *authority, View exported, Error *error) MUST_USE;

/* The certificate alone, for the guest. */
void authority_add_pem(const Authority *authority, Buffer *out);

EVP_PKEY *p256_key_new(void) MUST_USE;

/* A server certificate that passes the strictest clients, or NULL. */
X509 *authority_sign(const Authority *authority, const Host *host, EVP_PKEY *key, Microseconds now)
    MUST_USE;
