/* The changes to links, addresses and routes that a gateway needs, in the caller's namespace. */
#pragma once

#include "base/error.h"

/* Each MAC address and IPv4 address is given as text. */
bool netlink_add_veth(const char *name, const char *peer, const char *peer_mac, int peer_namespace,
                      unsigned mtu, Error *error) MUST_USE;

/* A NULL `mac` and an `mtu` of 0 leave those as they are. */
bool netlink_bring_up(const char *link, const char *mac, unsigned mtu, Error *error) MUST_USE;
bool netlink_add_address(const char *link, const char *address, unsigned bits, Error *error)
    MUST_USE;

/* `ip route add local default dev lo` */
bool netlink_make_all_local(Error *error) MUST_USE;
