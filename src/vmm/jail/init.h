/* A jail's first process, from its birth to the moment when it becomes the jail's program. */
#pragma once

#include "vmm/jail/build.h"
#include "vmm/jail/ids.h"

/*
 * Runs in new PID and mount namespaces, which belong to the warden's user namespace, so that the
 * jail's root has no say over its mounts. Builds the root, gives up everything else, and trades a
 * byte with the warden over `warden`, which closes when the program has been executed. Returns
 * only on failure.
 */
void jail_init(const JailBuild *build, const JailNamespaces *namespaces, int warden, Error *error);
