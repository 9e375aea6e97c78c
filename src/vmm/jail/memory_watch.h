/*
 * The memory limit of a jail that has no control group: add up what its processes and files use,
 * and end the largest process when that is too much. Unlike the kernel's limit, it can be passed
 * between two looks, and it misses memory that no process maps. It also notices when the jail has
 * as many threads as it may, since nothing else counts the forks that are refused then.
 */
#pragma once

#include "base/common.h"

typedef struct {
    int root;       /* the jail's root folder, with its /proc */
    uint64_t limit; /* bytes */
    uint64_t most_threads;
    uint64_t kills, times_crowded;
    bool is_crowded;
} MemoryWatch;

/* Looks once. Returns the milliseconds until the next look, fewer as the limit comes nearer. */
int memory_watch_look(MemoryWatch *watch);
