/*
 * An overlay made by an ordinary user cannot change a folder that root owns, so packages could not
 * be installed. The skeleton is a layer of the user's own to put between: the distribution's
 * folders, empty, and dpkg's database. It is kept in the state folder until packages change.
 */
#pragma once

#include "base/error.h"

/*
 * Opens the skeleton, which it first makes if need be. It is not cleared away while the descriptor
 * is open. `path` becomes its real path, which the caller frees.
 */
int jail_skeleton_open(const char *state, char **path, Error *error) MUST_USE;

/* dpkg opens these to write, and not everyone may read the host's. Ends in NULL. */
extern const char *const DPKG_LOCKS[];
