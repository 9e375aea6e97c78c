#include "supervisor/advisories/cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "policy/packages/advisories/advisory_index.h"

enum { NAME_DIGITS = 16 };

/* The start of an unfinished file's name. */
#define DRAFT "draft-"

static char *path_of(const char *state, const AdvisorySources *sources)
{
    return string_format("%s/advisories/%.*s-%.*s", state, NAME_DIGITS, sources->name.digits,
                         VIEW_ARGS(hash_view(&sources->fingerprint)));
}

int advisory_cache_find(const char *state, const AdvisorySources *sources)
{
    AUTO_FREE char *path = path_of(state, sources);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    View index;
    if (fd < 0 || !fd_map(fd, &index))
        return -1;
    bool is_intact = advisory_index_is_intact(index);
    fd_unmap(index);
    futimens(fd, NULL);
    return is_intact ? fd_take(&fd) : -1;
}

static void remove_old(const char *path, const AdvisorySources *sources)
{
    AUTO_LISTING DIR *folder = opendir(path);
    for (const struct dirent *entry; (entry = listing_next(folder));) {
        View name = view_of(entry->d_name);
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        Microseconds idle = clock_wall() - status.st_mtime * SECOND;
        if (idle > (view_starts_with(name, VIEW(DRAFT)) ? HOUR : 30 * DAY) ||
            (view_starts_with(name, (View){sources->name.digits, NAME_DIGITS}) &&
             !view_ends_with(name, hash_view(&sources->fingerprint))))
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
}

/* It is not synced: a file that a crash has cut short fails its checksum, and is made again. */
int advisory_cache_store(const char *state, const AdvisorySources *sources, View index,
                         Error *error)
{
    AUTO_FREE char *folder = string_format("%s/advisories", state);
    AUTO_FREE char *draft = string_format("%s/" DRAFT "XXXXXX", folder);
    AUTO_FREE char *path = path_of(state, sources);
    if (!folder_make(folder, 0700, error))
        return -1;
    remove_old(folder, sources);
    AUTO_CLOSE int writing = mkostemp(draft, O_CLOEXEC);
    AUTO_CLOSE int reading = writing < 0 ? -1 : open(draft, O_RDONLY | O_CLOEXEC);
    if (reading >= 0 && fd_write_all(writing, index) && rename(draft, path) == 0)
        return fd_take(&reading);
    fail_errno(error, "cannot write to %s", folder);
    if (writing >= 0)
        unlink(draft);
    return -1;
}

int advisory_cache_bypass(View index, Error *error)
{
    AUTO_CLOSE int fd = memfd_create("advisories", MFD_CLOEXEC);
    if (fd >= 0 && fd_write_all(fd, index))
        return fd_take(&fd);
    fail_errno(error, "cannot hold the index in memory");
    return -1;
}
