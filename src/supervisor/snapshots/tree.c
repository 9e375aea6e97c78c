#include "supervisor/snapshots/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* Visits a folder's contents before the folder. */
static bool walk(const char *root, bool (*visit)(const FTSENT *entry, void *context), void *context,
                 Error *error)
{
    AUTO_FREE char *start = string_copy(view_of(root));
    FTS *tree = allocated(fts_open((char *[]){start, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    bool is_sound = true;
    for (const FTSENT *entry; is_sound && (entry = fts_read(tree));) {
        errno = entry->fts_errno;
        if (errno != 0 || (entry->fts_info != FTS_D && !visit(entry, context)))
            is_sound = fail_errno(error, "%s", entry->fts_path);
    }
    fts_close(tree);
    return is_sound;
}

static bool remove_entry(const FTSENT *entry, UNUSED void *context)
{
    return remove(entry->fts_path) == 0;
}

bool tree_sync_one(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

static bool sync_entry(const FTSENT *entry, UNUSED void *context)
{
    return (entry->fts_info != FTS_F && entry->fts_info != FTS_DP) ||
           tree_sync_one(entry->fts_path);
}

/* A file with other links, such as an image, would not be freed with the snapshot. */
static bool measure_entry(const FTSENT *entry, void *total)
{
    if (entry->fts_info == FTS_F && entry->fts_statp->st_nlink == 1)
        *(uint64_t *)total += (uint64_t)entry->fts_statp->st_blocks * 512;
    return true;
}

bool tree_remove(const char *root, Error *error)
{
    return walk(root, remove_entry, NULL, error);
}

bool tree_sync(const char *root, Error *error)
{
    return walk(root, sync_entry, NULL, error);
}

bool tree_measure(const char *root, uint64_t *size, Error *error)
{
    return walk(root, measure_entry, size, error);
}
