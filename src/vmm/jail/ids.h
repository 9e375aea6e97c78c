/* Who a jail's users are on the host. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Root's jails use the block after those that systemd hands to containers. It owns no file. */
enum { JAIL_FIRST_ID = 0x70000000, JAIL_ID_COUNT = 65536 };

typedef struct {
    int user;
    int network; /* -1 unless it was asked for */
} JailNamespaces;

/*
 * Makes the jail's user namespace and, if asked, a network namespace that it owns. `privileged`
 * says that the caller is the host's root; any other has entered the gateway, and has one id.
 */
bool jail_ids_create(bool privileged, bool with_network, JailNamespaces *namespaces, Error *error)
    MUST_USE;

/* For mount_map_ids: a user namespace that makes this owner the jail's root, and maps no other. */
int jail_ids_for_owner(uid_t user, gid_t group, Error *error) MUST_USE;
