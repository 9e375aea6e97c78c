/*
 * A mount sits on a file, not on a name. When the host replaces a protected file, as editors and
 * `git config` do, the kernel drops the jail's mount, and this puts it back. That takes a moment,
 * which a guest that lies in wait can use.
 */
#pragma once

#include <sys/types.h>

#include "vmm/workspace/protections.h"

typedef struct {
    int table;        /* polls POLLPRI when the jail's mounts have changed */
    int namespace;    /* the jail's mount namespace */
    int root;         /* borrowed */
    bool awaits_file; /* a protected file is gone, and nothing will tell when it is back */
} MountWatch;

/* The descriptors last as long as the calling process. */
bool mount_watch_open(MountWatch *watch, pid_t init, int root, Error *error) MUST_USE;

/* Whether a repair can ever have anything to do. */
bool mount_watch_is_needed(const Protections *plan);

/* Mounts again whatever of the plan has lost its mount in a share. */
bool mount_watch_repair(MountWatch *watch, const Protections *plan, Error *error) MUST_USE;
