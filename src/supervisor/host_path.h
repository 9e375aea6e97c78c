/*
 * StringList from the command line. One may lead through the workspace or a writable mount, where
 * this guest or an earlier one can have left a symbolic link to any file of the host's.
 */
#pragma once

#include "vmm/isolation.h"

/* As realpath, but the last part need not exist, and a link that a guest can write is refused. */
char *host_path_resolve(const char *path, const MachineSpec *machine, Error *error);

/* Opens an empty file for writing. Where a guest can write, it replaces whatever is there. */
int host_path_create(const char *path, mode_t mode, const MachineSpec *machine, Error *error)
    MUST_USE;
