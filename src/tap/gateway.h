/*
 * The gateway: a network namespace with one link, to the guest, and no route out. Every address is
 * local to it, and every TCP connection from the link goes to one port, where the sidecar listens.
 *
 * For a caller who is not root, it belongs to a new user namespace in which the caller is root.
 * It lasts as long as a descriptor or a process holds it, so it cannot be left behind.
 */
#pragma once

#include "base/error.h"

/* The same in every sandbox. The gateway is the guest's router and its resolver. */
#define GATEWAY_ADDRESS "192.0.0.1"
#define GUEST_ADDRESS "192.0.0.2"
#define GUEST_NETMASK "255.255.255.252"
#define GATEWAY_MAC "02:77:65:69:72:01"
#define GUEST_MAC "02:77:65:69:72:02"
#define GUEST_LINK "eth0"
#define GATEWAY_LINK "guest"
/* The agent binds the guest's sockets, and a bound one holds its port all through TIME-WAIT. */
#define GUEST_LINGERING_SETTING "/proc/sys/net/ipv4/tcp_max_tw_buckets"
#define GUEST_MOST_LINGERING "4096"
enum { GATEWAY_PORT = 1, GATEWAY_MTU = 65520 };

typedef struct {
    int user_namespace; /* -1 for root */
    int network_namespace;
    int guest_user_namespace, guest_network_namespace; /* -1 unless a LinkMaker made them */
} Gateway;

#define NO_GATEWAY ((Gateway){-1, -1, -1, -1})

/* Runs in a child that is in the new gateway, and that shares the caller's descriptors. */
typedef bool LinkMaker(Gateway *gateway, Error *error);

/* Optional: does once, for a process and its children, what each gateway would otherwise repeat. */
bool gateway_prepare(Error *error) MUST_USE;

/* `make_link` may be NULL. */
bool gateway_create(Gateway *gateway, LinkMaker *make_link, Error *error) MUST_USE;
void gateway_close(Gateway *gateway);

/* Once, before the guest runs. Until then no connection is handed over, and none can leave. */
bool gateway_add_rules(const Gateway *gateway, Error *error) MUST_USE;

/* Moves the calling process, a forked child, into the gateway, with every capability there. */
bool gateway_enter(const Gateway *gateway, Error *error) MUST_USE;

/* The same, for a process that has been passed only its network namespace. */
bool gateway_enter_by_network(int network_namespace, Error *error) MUST_USE;

/* The link is one of these two, made by a process that has entered the gateway. */

/*
 * A TAP device with virtio-net headers. Returns its descriptor, for the VMM. The device lasts as
 * long as the gateway, so the sidecar finds it however soon the VMM ends.
 */
int gateway_add_tap(Error *error) MUST_USE;

/* A veth pair whose other end, GUEST_LINK, is in the given network namespace, and still down. */
bool gateway_add_veth(int guest_network_namespace, Error *error) MUST_USE;

/* Moves the calling process into that namespace, and gives GUEST_LINK its address and route. */
bool gateway_set_up_guest(int guest_network_namespace, Error *error) MUST_USE;
