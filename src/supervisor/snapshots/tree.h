/* A folder with all that is in it. No link is followed, and a message names the file at fault. */
#pragma once

#include "base/error.h"

bool tree_remove(const char *root, Error *error);
bool tree_sync(const char *root, Error *error) MUST_USE;

/* Adds to `size` the room on disk that removing it would free. */
bool tree_measure(const char *root, uint64_t *size, Error *error) MUST_USE;

/* One file, or one folder's names. Sets errno. */
bool tree_sync_one(const char *path) MUST_USE;
