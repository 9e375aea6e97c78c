/* What has been spent of each budget. */
#pragma once

#include "proxy/sidecar.h"

/* The accounts that one request or tunnel draws on. Released by free. */
typedef struct Accounts Accounts;

/* NULL if there are none. */
Accounts *accounts_find(Sidecar *sidecar, const Request *request) MUST_USE;

/*
 * Takes the cost from every account, or from none if one lacks it and `still_to_come` bytes more.
 * Then the result is the refusal, which lasts until the next call.
 */
Failure accounts_charge(Accounts *accounts, Budget cost, uint64_t still_to_come) MUST_USE;
void accounts_refund(Accounts *accounts, Budget cost);
