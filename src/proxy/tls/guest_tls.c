#include "proxy/tls/guest_tls.h"

#include <openssl/ssl.h>

#include "base/memory.h"
#include "proxy/tls/leaves.h"

struct GuestTls {
    Buffer exported_authority;
    Leaves leaves; /* has no key if the authority could not be read */
    SSL_CTX *context;
};

/* Denied names get a certificate too, so that the client can read why. */
static int choose_certificate(SSL *connection, void *context)
{
    GuestTls *tls = context;
    const char *asked = SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name);
    Host host = *(const Host *)SSL_get_app_data(connection);
    if (asked && !host_parse(view_of(asked), &host))
        return 0;
    X509 *certificate = tls->leaves.key ? leaves_get(&tls->leaves, &host, clock_wall()) : NULL;
    return certificate && SSL_use_cert_and_key(connection, certificate, tls->leaves.key, NULL, 1);
}

static int choose_protocol(UNUSED SSL *connection, const unsigned char **chosen,
                           unsigned char *chosen_length, const unsigned char *offered,
                           unsigned offered_length, UNUSED void *context)
{
    static const unsigned char ours[] = "\x02h2\x08http/1.1";
    int result = SSL_select_next_proto((unsigned char **)chosen, chosen_length, ours,
                                       sizeof ours - 1, offered, offered_length);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

static void prepare(GuestTls *tls)
{
    Error error;
    if (authority_import(&tls->leaves.authority, buffer_view(&tls->exported_authority), &error))
        tls->leaves.key = p256_key_new();
    buffer_wipe(&tls->exported_authority);

    SSL_CTX *context = tls->context = allocated(SSL_CTX_new(TLS_server_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_ciphersuites(
        context, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_cipher_list(context, "ECDHE+AES128+AESGCM:ECDHE+AESGCM:ECDHE+CHACHA20");
    SSL_CTX_set_options(context, SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_NO_RENEGOTIATION |
                                     SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    /* On a local link, asking for another key share costs far less than using a larger curve. */
    SSL_CTX_set1_groups_list(context, "X25519:P-256");
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_cert_cb(context, choose_certificate, tls);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
}

GuestTls *guest_tls_create(View authority)
{
    GuestTls *tls = NEW(GuestTls);
    buffer_add(&tls->exported_authority, authority);
    return tls;
}

SSL *guest_tls_new(GuestTls *tls, const Host *destination)
{
    if (!tls->context)
        prepare(tls);
    SSL *connection = allocated(SSL_new(tls->context));
    SSL_set_app_data(connection, (void *)destination);
    SSL_set_accept_state(connection);
    return connection;
}

void guest_tls_server_name(const SSL *connection, Host *name)
{
    Host asked;
    if (host_parse(view_of(SSL_get_servername(connection, TLSEXT_NAMETYPE_host_name)), &asked))
        *name = asked;
}
