#include "policy/guard.h"

#define GROUP(number) (number) / 256, (number) % 256
#define RANGE_V6(a, b, c, d, e, f, g, h, bits)                                                     \
    {                                                                                              \
        {{GROUP(a), GROUP(b), GROUP(c), GROUP(d), GROUP(e), GROUP(f), GROUP(g), GROUP(h)}}, (bits) \
    }

/* Where clouds hand out their machines' credentials. */
static const Range METADATA[] = {
    RANGE_V4(169, 254, 169, 254, 32),
    RANGE_V4(168, 63, 129, 16, 32), /* Azure's, in public space */
    RANGE_V4(100, 100, 100, 200, 32),
    RANGE_V4(100, 96, 0, 96, 32),
    RANGE_V4(192, 0, 0, 192, 32),
    RANGE_V6(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0, 32),
    RANGE_V6(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254, 128),
    RANGE_V6(0xfd00, 0x100, 0, 0, 0, 0, 0x100, 0x200, 128),
    RANGE_V6(0xfd00, 0xc1, 0, 0, 0, 0, 0xa9fe, 0xa9fe, 128),
    RANGE_V6(0xfd00, 0x42, 0, 0, 0, 0, 0, 0x42, 128),
    RANGE_V6(0xfd00, 0xa9fe, 0xa9fe, 0, 0, 0, 0, 0x1, 128),
};

static const Range LINK_LOCAL[] = {
    RANGE_V4(169, 254, 0, 0, 16),
    RANGE_V6(0xfe80, 0, 0, 0, 0, 0, 0, 0, 10),
};

/* Loopback, and the unspecified addresses, which Linux connects to it. */
static const Range OWN[] = {
    RANGE_V4(127, 0, 0, 0, 8),
    RANGE_V4(0, 0, 0, 0, 32),
    RANGE_V6(0, 0, 0, 0, 0, 0, 0, 0, 127),
};

static const Range INTERNAL[] = {
    RANGE_V4(0, 0, 0, 0, 8),             /* this network */
    RANGE_V4(10, 0, 0, 0, 8),            /* private */
    RANGE_V4(100, 64, 0, 0, 10),         /* carrier-grade NAT */
    RANGE_V4(172, 16, 0, 0, 12),         /* private */
    RANGE_V4(192, 0, 0, 0, 24),          /* protocol assignments */
    RANGE_V4(192, 0, 2, 0, 24),          /* documentation */
    RANGE_V4(192, 88, 99, 0, 24),        /* 6to4 relays */
    RANGE_V4(192, 168, 0, 0, 16),        /* private */
    RANGE_V4(198, 18, 0, 0, 15),         /* benchmarks, and weir's synthetic addresses */
    RANGE_V4(198, 51, 100, 0, 24),       /* documentation */
    RANGE_V4(203, 0, 113, 0, 24),        /* documentation */
    RANGE_V4(224, 0, 0, 0, 3),           /* multicast, reserved, broadcast */
    RANGE_V6(0, 0, 0, 0, 0, 0, 0, 0, 3), /* with the next two, all outside 2000::/3 */
    RANGE_V6(0x4000, 0, 0, 0, 0, 0, 0, 0, 2),
    RANGE_V6(0x8000, 0, 0, 0, 0, 0, 0, 0, 1),
    RANGE_V6(0x2001, 0, 0, 0, 0, 0, 0, 0, 23),     /* protocol assignments, Teredo */
    RANGE_V6(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0, 32), /* documentation */
    RANGE_V6(0x2002, 0, 0, 0, 0, 0, 0, 0, 16),     /* 6to4 */
    RANGE_V6(0x3fff, 0, 0, 0, 0, 0, 0, 0, 20),     /* documentation */
};

static const Range NAT64 = RANGE_V6(0x64, 0xff9b, 0, 0, 0, 0, 0, 0, 96);

Address guard_unwrap(Address address)
{
    return range_contains(NAT64, address) ? address_from_v4(address_to_v4(address)) : address;
}

bool range_lies_in(Range range, const Range *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (blocks[i].bits <= range.bits && range_contains(blocks[i], range.first) &&
            address_is_v4(blocks[i].first) == address_is_v4(range.first))
            return true;
    return false;
}

const Reason *guard_refusal(Range range)
{
    range.first = guard_unwrap(range.first);
    if (range_lies_in(range, METADATA, COUNT(METADATA)))
        return &REASON_METADATA_ADDRESS;
    if (range_lies_in(range, LINK_LOCAL, COUNT(LINK_LOCAL)))
        return &REASON_LINK_LOCAL_ADDRESS;
    if (range_lies_in(range, OWN, COUNT(OWN)))
        return &REASON_OWN_ADDRESS;
    return range_lies_in(range, INTERNAL, COUNT(INTERNAL)) ? &REASON_INTERNAL_ADDRESS : NULL;
}

bool guard_can_open(const Reason *refusal)
{
    return refusal != &REASON_METADATA_ADDRESS && refusal != &REASON_LINK_LOCAL_ADDRESS;
}
