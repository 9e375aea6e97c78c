/*
 * Parsing a whole bundle of roots takes OpenSSL 50 ms and a megabyte, and a sandbox needs two or
 * three of them. So before a chain is verified, only the roots that it names as issuers are parsed.
 * RFC 5280, section 4.1.2.6, has an issuer's name encoded just as in its own certificate, so they
 * can be found by their bytes.
 */
#include "proxy/tls/origin_tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "base/table.h"

enum { MOST_REMEMBERED_ISSUERS = 1024, LONGEST_CHAIN = 10 };

struct OriginTls {
    View bundles[2];
    SSL_CTX *context;
    Table searched; /* the issuers that the bundles have been searched for */
};

static void load_roots(X509_STORE *store, View bundle, View issuer)
{
    BIO *input = allocated(BIO_new_mem_buf(bundle.data ? bundle.data : "", (int)bundle.length));
    unsigned char *bytes;
    long length;
    while (PEM_bytes_read_bio(&bytes, &length, NULL, PEM_STRING_X509_TRUSTED, input, NULL, NULL)) {
        const unsigned char *next = bytes;
        bool wanted = view_contains((View){(const char *)bytes, (size_t)length}, issuer);
        X509 *root = wanted ? d2i_X509_AUX(NULL, &next, length) : NULL;
        if (root)
            X509_STORE_add_cert(store, root);
        X509_free(root);
        OPENSSL_free(bytes);
    }
    BIO_free(input);
    ERR_clear_error();
}

static void load_issuer(OriginTls *tls, const X509 *certificate)
{
    const unsigned char *bytes;
    size_t length;
    if (!X509_NAME_get0_der(X509_get_issuer_name(certificate), &bytes, &length))
        return;
    View issuer = {(const char *)bytes, length};
    if (table_get(&tls->searched, issuer))
        return;
    for (size_t i = 0; i < COUNT(tls->bundles); i++)
        load_roots(SSL_CTX_get_cert_store(tls->context), tls->bundles[i], issuer);
    if (tls->searched.count < MOST_REMEMBERED_ISSUERS && length < KIB) {
        char *copy = string_copy(issuer);
        table_put(&tls->searched, (View){copy, length}, copy);
    }
}

static int verify(X509_STORE_CTX *verification, void *tls)
{
    const STACK_OF(X509) *chain = X509_STORE_CTX_get0_untrusted(verification);
    for (int i = 0; i < MIN(sk_X509_num(chain), LONGEST_CHAIN); i++)
        load_issuer(tls, sk_X509_value(chain, i));
    return X509_verify_cert(verification) > 0;
}

static void prepare(OriginTls *tls)
{
    SSL_CTX *context = tls->context = allocated(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_cert_verify_callback(context, verify, tls);
    /* A company's bundle often holds an intermediate, and not the root above it. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
}

OriginTls *origin_tls_create(View system_roots, View policy_roots)
{
    OriginTls *tls = NEW(OriginTls);
    tls->bundles[0] = system_roots;
    tls->bundles[1] = policy_roots;
    return tls;
}

static void forget_roots(OriginTls *tls)
{
    table_free_values(&tls->searched);
    SSL_CTX_free(tls->context);
    *tls = (OriginTls){.bundles = {tls->bundles[0], tls->bundles[1]}};
}

void origin_tls_free(OriginTls *tls)
{
    if (tls)
        forget_roots(tls);
    free(tls);
}

bool origin_tls_trust(OriginTls *tls, View policy_roots)
{
    bool differs = !view_equals(policy_roots, tls->bundles[1]);
    tls->bundles[1] = policy_roots;
    if (differs)
        forget_roots(tls);
    return differs;
}

bool origin_tls_still_trusts(OriginTls *tls, SSL *connection)
{
    if (!tls->context)
        prepare(tls);
    X509_STORE_CTX *verification = allocated(X509_STORE_CTX_new());
    bool is_trusted = X509_STORE_CTX_init(verification, SSL_CTX_get_cert_store(tls->context),
                                          SSL_get0_peer_certificate(connection),
                                          SSL_get_peer_cert_chain(connection)) &&
                      X509_STORE_CTX_set_default(verification, "ssl_server") &&
                      X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(verification),
                                             SSL_get0_param(connection)) &&
                      verify(verification, tls);
    X509_STORE_CTX_free(verification);
    ERR_clear_error();
    return is_trusted;
}

SSL *origin_tls_new(OriginTls *tls, const Host *host, bool offer_http2)
{
    if (!tls->context)
        prepare(tls);
    SSL *connection = allocated(SSL_new(tls->context));
    View protocols = offer_http2 ? VIEW("\x02h2\x08http/1.1") : VIEW("\x08http/1.1");
    X509_VERIFY_PARAM *expected = SSL_get0_param(connection);
    X509_VERIFY_PARAM_set_hostflags(expected, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool named = host->is_address
                     ? X509_VERIFY_PARAM_set1_ip_asc(expected, host->text)
                     : X509_VERIFY_PARAM_set1_host(expected, host->text, host->length) &&
                           SSL_set_tlsext_host_name(connection, host->text);
    bool ready = named && SSL_set_alpn_protos(connection, (const unsigned char *)protocols.data,
                                              (unsigned)protocols.length) == 0;
    SSL_set_connect_state(connection);
    /* For a valid host these fail only for lack of memory, and unchecked is no way to go on. */
    return allocated(ready ? connection : NULL);
}
