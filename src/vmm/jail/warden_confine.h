/* What a warden gives up before its caller hears that the jail has started. */
#pragma once

#include <sys/types.h>

#include "vmm/cgroup.h"

typedef struct {
    pid_t init;
    const Cgroup *cgroup; /* without a freezer, it traces the jail's processes, and measures them */
    bool guards_files;    /* it mounts in the jail, and removes stand-ins */
} WardenDuties;

/*
 * Root's warden becomes nobody. It can end its jail and remove its control groups, has the
 * capabilities and the calls of its other duties, and can run no program and make no socket.
 */
bool jail_warden_confine(WardenDuties duties, Error *error) MUST_USE;
