/*
 * A jail's own files as one tar. They all lie in its stage (jail/build.h), where no mount shows: so
 * what is saved is the root's own files and the upper layers, and never a share or what is covered.
 */
#pragma once

#include "base/error.h"

/* Nothing may change the files meanwhile, and the caller must be able to read them all. */
bool jail_archive_write(int stage, const char *folder, Error *error) MUST_USE;

int jail_archive_open(const char *folder, Error *error) MUST_USE;

/* Into an empty stage. The files are the guest's work: whoever builds on them follows no link. */
bool jail_archive_restore(int archive, int stage, Error *error) MUST_USE;
