/*
 * --hide. As in .gitignore, a glob with no slash matches a name at any depth, any other matches
 * from the top of the share, and "**" is any number of folders. One that starts with a slash may
 * also be the file's whole path, on the host or in the guest.
 */
#pragma once

#include "vmm/workspace/protections.h"

/* `path` is relative to the top of the share. */
bool hide_glob_matches(const char *glob, const Share *share, const char *path);

/* Hides what the machine's globs match in the plan's shares, and warns of each that is idle. */
bool hide_glob_apply(Protections *plan, const MachineSpec *machine, Error *error) MUST_USE;
