/*
 * A brand marks a process as one command's, under gVisor, where a keeper (keeper.h) cannot adopt
 * orphans. It is the keeper's pid, left in a resource limit that has no effect, which all that
 * descends from the keeper inherits.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

bool brand_descendants(void) MUST_USE;

/* The keeper that branded the process, or 0. */
pid_t brand_of(pid_t pid);

/* Whether another process has the caller's brand. */
bool brand_is_borne(void);
