/*
 * Only what exists can be mounted on. So while a guest runs, a file or an empty folder stands in
 * for what a shared folder lacks. Sandboxes can share that folder, and removing a stand-in takes
 * away the others' mounts on it: so each holds a shared lock, and the last one removes it, knowing
 * a file by its contents.
 */
#pragma once

#include "base/common.h"

typedef struct {
    int folder, fd;
    char *name;
    const char *contents; /* borrowed; NULL for a folder */
    bool made;
} StandIn;

/* Locks what is at `path`, which it makes if need be. Sets errno. Release it either way. */
bool stand_in_hold(StandIn *stand_in, const char *path, const char *contents) MUST_USE;
void stand_in_release(StandIn *stand_in);
