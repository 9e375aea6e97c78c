/* All that loading a policy may learn of the host. The caller does the I/O. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    /* NULL when it is unset or empty. */
    const char *(*variable)(const char *name);

    /* Adds a regular file's contents to `out`. A pipe or a device could hold loading up. */
    bool (*read_file)(const char *path, Buffer *out, Error *error);

    /* Adds the paths that match a shell pattern, sorted, each with a line feed. */
    void (*find_files)(const char *pattern, Buffer *out);

    /* Adds what an installed client prints, run outside any project. False if it fails. */
    bool (*ask_client)(const char *const *argv, Buffer *out);

    /* Adds the path with its symbolic links resolved, if it has such a form. May be NULL. */
    void (*resolve_links)(const char *path, Buffer *out);

    const char *floor;        /* the absolute path of the organisation's floor, or NULL */
    const Buffer *floor_text; /* if the caller has read it */
} Surroundings;
