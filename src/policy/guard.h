/* What kind of address something is, before any policy opens it. judge_address applies this. */
#pragma once

#include "base/address.h"
#include "policy/reason.h"

/* The IPv4 address inside a NAT64 one. Any other is unchanged. */
Address guard_unwrap(Address address);

/* Why the guard refuses every address of the range, or NULL if some of it may be public. */
const Reason *guard_refusal(Range range);

/* Whether a policy can lift that refusal. */
bool guard_can_open(const Reason *refusal);

/* Whether one of the blocks holds all of the range. An IPv6 block holds no IPv4 address. */
bool range_lies_in(Range range, const Range *blocks, size_t count);
