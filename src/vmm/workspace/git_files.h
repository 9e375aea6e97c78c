/*
 * The files through which a guest could make the host's git run a program: hooks, configuration,
 * and whatever tells git where to look for those. gitrepository-layout(5) describes them.
 */
#pragma once

#include "vmm/workspace/protections.h"

/*
 * Protects them for the repository that `folder` is in and those directly inside it, each with its
 * submodules and worktrees.
 */
bool git_files_protect(Protections *plan, const char *folder, Error *error) MUST_USE;
