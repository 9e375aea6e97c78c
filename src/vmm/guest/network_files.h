/* What every guest's /etc says of its name and its resolver, whoever builds its root. */
#pragma once

#include "tap/gateway.h"

#define GUEST_HOST_NAME "sandbox"

static const struct {
    const char *name, *contents;
} NETWORK_FILES[] = {
    {"hostname", GUEST_HOST_NAME "\n"},
    {"hosts", "127.0.0.1 localhost " GUEST_HOST_NAME "\n::1 localhost ip6-localhost\n"},
    {"resolv.conf", "nameserver " GATEWAY_ADDRESS "\n"},
};
