/* Copies files, symbolic links and folders. The copies are the caller's, and never setuid. */
#pragma once

#include "base/error.h"
#include "base/table.h"

typedef struct {
    bool only_public;     /* leave out what not everyone may read */
    bool only_folders;    /* and files are left out */
    bool replaces;        /* a file or link that is in the way goes */
    const Table *skipped; /* paths of the source to leave out, or NULL */
} TreeCopy;

/*
 * Copies the absolute path `source` to `name` in `folder`, adding to a folder that is there. Passes
 * over sockets, pipes, devices and what vanishes meanwhile. On failure, errno tells why.
 */
bool tree_copy(const TreeCopy *how, const char *source, int folder, const char *name, Error *error)
    MUST_USE;
