#include "proxy/tls/authority.h"

#include <openssl/x509v3.h>

#include "unit.h"

#define NOW (20000 * DAY)
#define AUTO_AUTHORITY __attribute__((cleanup(authority_free)))
#define TEN "abcdefghij"

/* As the sidecar gets it. */
static Authority imported_authority(void)
{
    AUTO_AUTHORITY Authority made;
    AUTO_BUFFER Buffer exported = {0};
    Authority imported;
    Error error;
    ck_assert(authority_create(&made, "0123456789ab", NOW, &error));
    authority_export(&made, &exported);
    ck_assert(!authority_import(&imported, view_first(buffer_view(&exported), 500), &error));
    ck_assert(authority_import(&imported, buffer_view(&exported), &error));
    return imported;
}

static X509 *leaf_for(const Authority *authority, const char *name)
{
    Host host;
    ck_assert(host_parse(view_of(name), &host));
    EVP_PKEY *key = p256_key_new();
    X509 *leaf = authority_sign(authority, &host, key, NOW);
    EVP_PKEY_free(key);
    ck_assert_ptr_nonnull(leaf);
    return leaf;
}

static bool verifies(const Authority *authority, X509 *leaf, const char *name, Microseconds when)
{
    X509_STORE *store = X509_STORE_new();
    X509_STORE_CTX *context = X509_STORE_CTX_new();
    ck_assert(X509_STORE_add_cert(store, authority->certificate) &&
              X509_STORE_CTX_init(context, store, leaf, NULL));
    X509_VERIFY_PARAM *wanted = X509_STORE_CTX_get0_param(context);
    X509_VERIFY_PARAM_set_flags(wanted, X509_V_FLAG_X509_STRICT | X509_V_FLAG_CHECK_SS_SIGNATURE);
    X509_VERIFY_PARAM_set_hostflags(wanted, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    X509_VERIFY_PARAM_set_purpose(wanted, X509_PURPOSE_SSL_SERVER);
    X509_VERIFY_PARAM_set_time(wanted, when / SECOND);
    ck_assert(X509_VERIFY_PARAM_set1_ip_asc(wanted, name) ||
              X509_VERIFY_PARAM_set1_host(wanted, name, 0));
    bool verified = X509_verify_cert(context) == 1;
    X509_STORE_CTX_free(context);
    X509_STORE_free(store);
    return verified;
}

static const struct {
    const char *name;
    bool has_common_name;
} HOSTS[] = {
    {"api.test", true},
    {"198.51.100.10", true},
    {"2001:db8::10", true},
    {TEN TEN TEN TEN TEN "12345678.test", true},
    {TEN TEN TEN TEN TEN "123456789.test", false},
};

TEST_ROWS(a_leaf_passes_a_strict_verifier_for_its_host_alone, COUNT(HOSTS))
{
    AUTO_AUTHORITY Authority authority = imported_authority(), other = imported_authority();
    X509 *leaf = leaf_for(&authority, HOSTS[row].name);
    ck_assert(verifies(&authority, leaf, HOSTS[row].name, NOW));
    ck_assert(!verifies(&authority, leaf, "outsider.test", NOW));
    ck_assert(!verifies(&other, leaf, HOSTS[row].name, NOW));
    int position = X509_NAME_get_index_by_NID(X509_get_subject_name(leaf), NID_commonName, -1);
    ck_assert((position >= 0) == HOSTS[row].has_common_name);
    ck_assert_int_eq(ASN1_OCTET_STRING_cmp(X509_get0_authority_key_id(leaf),
                                           X509_get0_subject_key_id(authority.certificate)),
                     0);
    ck_assert_int_eq(X509_check_ca(leaf), 0);
    X509_free(leaf);
}

TEST(a_leaf_suits_a_lagging_clock_and_outlasts_its_renewal_but_not_200_days)
{
    AUTO_AUTHORITY Authority authority = imported_authority();
    X509 *leaf = leaf_for(&authority, "api.test");
    ck_assert(verifies(&authority, leaf, "api.test", NOW - 7 * DAY));
    ck_assert(verifies(&authority, leaf, "api.test", NOW + CERTIFICATE_RENEWAL + DAY));
    int days, seconds;
    ck_assert(ASN1_TIME_diff(&days, &seconds, X509_get0_notBefore(leaf), X509_get0_notAfter(leaf)));
    ck_assert_int_lt(days, 200);
    X509_free(leaf);
}

TEST(serials_are_positive_and_change)
{
    AUTO_AUTHORITY Authority authority = imported_authority();
    uint64_t last = 0;
    for (int i = 0; i < 20; i++) {
        X509 *leaf = leaf_for(&authority, "api.test");
        uint64_t serial;
        ck_assert(ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(leaf)));
        ck_assert(serial > 0 && serial != last);
        last = serial;
        X509_free(leaf);
    }
}

TEST(the_guest_gets_no_key)
{
    AUTO_AUTHORITY Authority authority = imported_authority();
    AUTO_BUFFER Buffer pem = {0};
    authority_add_pem(&authority, &pem);
    assert_contains(buffer_string(&pem), "-----BEGIN CERTIFICATE-----");
    ck_assert(!view_contains(buffer_view(&pem), VIEW("PRIVATE KEY")));
}
