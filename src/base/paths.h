/* Comparing and joining paths as text, and listing, locking and removing folders. */
#pragma once

#include <dirent.h>

#include "base/error.h"

/*
 * What is left of `path` below `folder`: "" for the folder itself, NULL for a path outside it.
 * Both are absolute, with no ".", ".." or doubled slashes.
 */
const char *path_below(const char *folder, const char *path);

/* `path` itself if it is absolute, else joined to `folder`. The caller frees the result. */
char *path_from(const char *folder, const char *path) MUST_USE;

/* Opens a folder for listing. Its last component is no symbolic link. Sets errno. */
DIR *listing_open(int parent, const char *name) MUST_USE;

/* The next entry other than "." and "..", with its d_type known. Accepts NULL. */
const struct dirent *listing_next(DIR *listing);

void listing_close(DIR **listing);
#define AUTO_LISTING __attribute__((cleanup(listing_close)))

/* A descriptor that holds `flock`'s lock of that kind until it is closed, or -1. Sets errno. */
int folder_lock(int parent, const char *name, int kind) MUST_USE;

/* Removes a folder with all that is in it, as far as it can. */
void folder_remove(int parent, const char *name);
