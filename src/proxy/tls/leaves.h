/* The server certificates that a sandbox's authority has signed, kept for reuse and renewed. */
#pragma once

#include "base/table.h"
#include "proxy/tls/authority.h"

enum { MOST_LEAVES = 1024 };

/* Fill in the first two, which it then owns. */
typedef struct {
    Authority authority;
    EVP_PKEY *key; /* of every leaf */
    Table by_host;
} Leaves;

/* Lasts until the next call. NULL if it cannot be signed. `now` is wall time. */
X509 *leaves_get(Leaves *leaves, const Host *host, Microseconds now);

void leaves_free(Leaves *leaves);
