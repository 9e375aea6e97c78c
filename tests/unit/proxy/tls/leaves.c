#include "proxy/tls/leaves.h"

#include <openssl/x509.h>

#include "unit.h"

#define NOW (20000 * DAY)
#define AUTO_LEAVES __attribute__((cleanup(leaves_free)))

static Leaves new_leaves(void)
{
    Leaves leaves = {.key = p256_key_new()};
    ck_assert(authority_create(&leaves.authority, "0123456789ab", NOW, &(Error){0}));
    return leaves;
}

static X509 *leaf_of(Leaves *leaves, uint32_t address, Microseconds now)
{
    Host host;
    host_from_address(address_from_v4(address), &host);
    X509 *leaf = leaves_get(leaves, &host, now);
    ck_assert_ptr_nonnull(leaf);
    return leaf;
}

static uint64_t serial_of(const X509 *leaf)
{
    uint64_t serial = 0;
    ck_assert(ASN1_INTEGER_get_uint64(&serial, X509_get0_serialNumber(leaf)));
    return serial;
}

TEST(a_leaf_is_reused_and_then_renewed_long_before_it_expires)
{
    AUTO_LEAVES Leaves leaves = new_leaves();
    uint64_t first = serial_of(leaf_of(&leaves, 1, NOW));
    ck_assert_uint_eq(serial_of(leaf_of(&leaves, 1, NOW + DAY)), first);
    for (Microseconds now = NOW; now < NOW + 400 * DAY; now += DAY) {
        time_t a_month_on = (now + 30 * DAY) / SECOND;
        ck_assert_int_gt(X509_cmp_time(X509_get0_notAfter(leaf_of(&leaves, 1, now)), &a_month_on),
                         0);
    }
}

TEST(any_number_of_names_takes_bounded_room)
{
    AUTO_LEAVES Leaves leaves = new_leaves();
    for (uint32_t address = 0; address < MOST_LEAVES + 10; address++)
        leaf_of(&leaves, address, NOW);
    ck_assert_uint_le(leaves.by_host.count, MOST_LEAVES);
}
