#include "proxy/tls/authority.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "base/random.h"

/* A restored guest's clock lags, and some clients refuse a span of 200 days or more. */
#define BACKDATING (14 * DAY)
#define LEAF_LIFE (90 * DAY)
#define AUTHORITY_LIFE (3650 * DAY)

typedef struct {
    int id;
    const char *value;
} Extension;

static const Extension AUTHORITY_EXTENSIONS[] = {
    {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
    {NID_key_usage, "critical,keyCertSign,cRLSign"},
    {NID_subject_key_identifier, "hash"},
    {0},
};

static const Extension LEAF_EXTENSIONS[] = {
    {NID_basic_constraints, "critical,CA:FALSE"},
    {NID_key_usage, "critical,digitalSignature"},
    {NID_ext_key_usage, "serverAuth"},
    {NID_subject_key_identifier, "hash"},
    {NID_authority_key_identifier, "keyid:always"},
    {0},
};

EVP_PKEY *p256_key_new(void)
{
    return allocated(EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256"));
}

static bool add_extension(X509 *certificate, X509 *issuer, Extension wanted)
{
    X509V3_CTX context;
    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = X509V3_EXT_nconf_nid(NULL, &context, wanted.id, wanted.value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

static bool add_extensions(X509 *certificate, X509 *issuer, const Extension *extensions)
{
    for (; extensions->value; extensions++)
        if (!add_extension(certificate, issuer, *extensions))
            return false;
    return true;
}

static bool add_name(X509 *certificate, int id, const char *text)
{
    return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), id, MBSTRING_ASC,
                                      (const unsigned char *)text, -1, -1, 0);
}

static bool fill_in(X509 *certificate, EVP_PKEY *key, Microseconds now, Microseconds life)
{
    uint64_t serial;
    random_fill(&serial, sizeof serial);
    return X509_set_version(certificate, X509_VERSION_3) &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           ASN1_TIME_set(X509_getm_notBefore(certificate), (now - BACKDATING) / SECOND) &&
           ASN1_TIME_set(X509_getm_notAfter(certificate), (now + life) / SECOND) &&
           X509_set_pubkey(certificate, key) && add_name(certificate, NID_organizationName, "weir");
}

static bool sign(X509 *certificate, const Authority *authority)
{
    return X509_set_issuer_name(certificate, X509_get_subject_name(authority->certificate)) &&
           X509_sign(certificate, authority->key, EVP_sha256()) > 0;
}

bool authority_create(Authority *authority, const char *sandbox, Microseconds now, Error *error)
{
    *authority = (Authority){allocated(X509_new()), p256_key_new()};
    X509 *certificate = authority->certificate;
    AUTO_FREE char *name = string_format("weir sandbox %s", sandbox);
    if (fill_in(certificate, authority->key, now, AUTHORITY_LIFE) &&
        add_name(certificate, NID_commonName, name) &&
        add_extensions(certificate, certificate, AUTHORITY_EXTENSIONS) &&
        sign(certificate, authority))
        return true;
    authority_free(authority);
    return fail(error, "cannot make the sandbox's certificate authority");
}

void authority_free(Authority *authority)
{
    X509_free(authority->certificate);
    EVP_PKEY_free(authority->key);
    *authority = (Authority){0};
}

static void add_encoded(Buffer *out, unsigned char *bytes, int length)
{
    buffer_add(out, (View){allocated(bytes), (size_t)length});
    OPENSSL_clear_free(bytes, (size_t)length);
}

void authority_export(const Authority *authority, Buffer *out)
{
    unsigned char *certificate = NULL, *key = NULL;
    int certificate_length = i2d_X509(authority->certificate, &certificate);
    int key_length = i2d_PrivateKey(authority->key, &key);
    add_encoded(out, certificate, certificate_length);
    add_encoded(out, key, key_length);
}

bool authority_import(Authority *authority, View exported, Error *error)
{
    const unsigned char *next = (const unsigned char *)exported.data, *end = next + exported.length;
    authority->certificate = d2i_X509(NULL, &next, end - next);
    authority->key = d2i_PrivateKey(EVP_PKEY_EC, NULL, &next, end - next);
    if (authority->certificate && authority->key)
        return true;
    authority_free(authority);
    return fail(error, "cannot read the sandbox's certificate authority");
}

void authority_add_pem(const Authority *authority, Buffer *out)
{
    BIO *memory = allocated(BIO_new(BIO_s_mem()));
    PEM_write_bio_X509(memory, authority->certificate);
    char *text = NULL;
    long length = BIO_get_mem_data(memory, &text);
    buffer_add(out, (View){allocated(text), (size_t)length});
    BIO_free(memory);
}

X509 *authority_sign(const Authority *authority, const Host *host, EVP_PKEY *key, Microseconds now)
{
    X509 *certificate = allocated(X509_new());
    AUTO_FREE char *names = string_format("%s:%s", host->is_address ? "IP" : "DNS", host->text);
    if (fill_in(certificate, key, now, LEAF_LIFE) &&
        (host->length >= ub_common_name || add_name(certificate, NID_commonName, host->text)) &&
        add_extensions(certificate, authority->certificate, LEAF_EXTENSIONS) &&
        add_extension(certificate, authority->certificate,
                      (Extension){NID_subject_alt_name, names}) &&
        sign(certificate, authority))
        return certificate;
    X509_free(certificate);
    return NULL;
}
