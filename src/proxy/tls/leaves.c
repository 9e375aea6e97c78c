#include "proxy/tls/leaves.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "base/memory.h"

typedef struct {
    Host host;
    X509 *certificate;
    Microseconds signed_at;
} Leaf;

static void forget_all(Leaves *leaves)
{
    size_t position = 0;
    for (Leaf *leaf; (leaf = table_next(&leaves->by_host, &position));) {
        X509_free(leaf->certificate);
        free(leaf);
    }
    table_free(&leaves->by_host);
}

X509 *leaves_get(Leaves *leaves, const Host *host, Microseconds now)
{
    Leaf *leaf = table_get(&leaves->by_host, host_view(host));
    if (!leaf) {
        if (leaves->by_host.count == MOST_LEAVES)
            forget_all(leaves);
        leaf = NEW(Leaf);
        leaf->host = *host;
        table_put(&leaves->by_host, host_view(&leaf->host), leaf);
    }
    if (!leaf->certificate || now - leaf->signed_at > CERTIFICATE_RENEWAL) {
        X509_free(leaf->certificate);
        leaf->certificate = authority_sign(&leaves->authority, host, leaves->key, now);
        leaf->signed_at = now;
    }
    return leaf->certificate;
}

void leaves_free(Leaves *leaves)
{
    forget_all(leaves);
    authority_free(&leaves->authority);
    EVP_PKEY_free(leaves->key);
}
