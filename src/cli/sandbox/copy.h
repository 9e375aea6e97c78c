/* The two directions of `weir sandbox cp`. The host's path "-" is a tar on a standard stream. */
#pragma once

#include "cli/client.h"

typedef struct {
    const char *state, *id;
    const char *guest, *host; /* the two paths */
    uint64_t limit;           /* of what comes out, in bytes */
} Copy;

bool copy_in(const Copy *copy, Error *error) MUST_USE;
bool copy_out(const Copy *copy, Error *error) MUST_USE;

/* The last name in `path`, which the caller frees. NULL for one that means a folder's contents. */
char *copy_name_of(const char *path) MUST_USE;

/* The folder that holds `path`, which the caller frees. */
char *copy_parent_of(const char *path) MUST_USE;
