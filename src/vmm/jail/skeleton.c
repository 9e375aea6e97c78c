#include "vmm/jail/skeleton.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/jail/tree_copy.h"

#define DATABASE "/var/lib/dpkg"
#define UNFINISHED "unfinished"

const char *const DPKG_LOCKS[] = {DATABASE "/lock", DATABASE "/lock-frontend",
                                  DATABASE "/triggers/Lock", NULL};

static bool fill(const char *top, Error *error)
{
    AUTO_FREE char *programs = path_from(top, "usr");
    AUTO_FREE char *database = string_format("%s" DATABASE, top);
    Table bulky = {0};
    table_put(&bulky, VIEW("/usr/local"), &bulky);
    table_put(&bulky, VIEW("/usr/src"), &bulky);
    table_put(&bulky, VIEW(DATABASE "/info"), &bulky);
    TreeCopy folders = {.only_public = true, .only_folders = true, .skipped = &bulky};
    TreeCopy files = {.only_public = true, .skipped = &bulky};
    AUTO_FREE char *info = path_from(database, "info");
    AUTO_FREE char *triggers = path_from(database, "triggers");
    bool filled = folder_make(info, 0755, error) && folder_make(triggers, 0755, error) &&
                  tree_copy(&folders, "/usr", AT_FDCWD, programs, error) &&
                  tree_copy(&files, DATABASE, AT_FDCWD, database, error);
    table_free(&bulky);
    for (const char *const *lock = DPKG_LOCKS; filled && *lock; lock++) {
        AUTO_FREE char *path = string_format("%s%s", top, *lock);
        filled = file_write(path, VIEW(""), 0640, error);
    }
    return filled;
}

static void remove_unused(const char *cache)
{
    AUTO_LISTING DIR *listing = opendir(cache);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_CLOSE int unused = folder_lock(dirfd(listing), entry->d_name, LOCK_EX | LOCK_NB);
        if (unused >= 0)
            folder_remove(dirfd(listing), entry->d_name);
    }
}

int jail_skeleton_open(const char *state, char **path, Error *error)
{
    struct stat packages = {0};
    if (stat(DATABASE "/status", &packages) != 0)
        stat("/usr/bin", &packages);
    AUTO_FREE char *name =
        string_format("%jx-%lx", (intmax_t)packages.st_ctim.tv_sec, packages.st_ctim.tv_nsec);
    AUTO_FREE char *cache = path_from(state, "cache/skeleton");
    AUTO_FREE char *unfinished = path_from(cache, UNFINISHED);
    if (!folder_make(cache, 0700, error))
        return -1;

    AUTO_CLOSE int turn = folder_lock(AT_FDCWD, cache, LOCK_EX);
    if (turn >= 0 && faccessat(turn, name, F_OK, 0) != 0) {
        remove_unused(cache);
        if (!fill(unfinished, error))
            return -1;
        renameat(turn, UNFINISHED, turn, name);
    }
    AUTO_FREE char *finished = path_from(cache, name);
    AUTO_CLOSE int skeleton = folder_lock(AT_FDCWD, finished, LOCK_SH);
    *path = skeleton < 0 ? NULL : realpath(finished, NULL);
    if (!*path) {
        fail_errno(error, "cannot open %s", finished);
        return -1;
    }
    return fd_take(&skeleton);
}
