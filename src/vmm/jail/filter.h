/*
 * What a jail's programs may not ask of the kernel, although they are root of their namespace:
 * whatever namespaces do not confine, and the interfaces through which kernels are mostly broken.
 */
#pragma once

#include "base/error.h"

typedef struct {
    /* No file gets a setuid or setgid bit: creating one fails, and such a chmod does nothing. */
    bool no_setuid_files;
    /* The jail has one id, so chown does nothing, where failing would stop tar and dpkg. */
    bool one_owner;
    /* Mounting and joining namespaces are allowed: see JailSpec. */
    bool nests;
} JailFilter;

/* Installs the system call filter for the calling thread and all that it starts. */
bool jail_filter_install(JailFilter filter, Error *error) MUST_USE;

/* From now on, only Unix sockets made in this jail answer. Does nothing before Landlock 9. */
bool jail_filter_sockets(Error *error) MUST_USE;

/* Leaves the programs that the caller executes only the capabilities that jail.h lists, or none. */
bool jail_filter_capabilities(bool keeps_none, Error *error) MUST_USE;
