#include "vmm/jail/tree_copy.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"

/* A name in an open folder, so that nobody can lead the copy astray with a symbolic link. */
typedef struct {
    int folder;
    const char *name;
} Entry;

static bool copy(const TreeCopy *how, const char *path, Entry from, Entry to, Error *error);

static bool copy_link(Entry from, Entry to)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(from.folder, from.name, target, sizeof target - 1);
    target[MAX(length, 0)] = '\0';
    return length > 0 && symlinkat(target, to.folder, to.name) == 0;
}

static bool copy_file(Entry from, Entry to, const struct stat *status)
{
    AUTO_CLOSE int in =
        openat(from.folder, from.name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_CLOSE int out = in < 0
                             ? -1
                             : openat(to.folder, to.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                      status->st_mode & 0777);
    if (out < 0)
        return false;
    for (off_t done = 0; done < status->st_size;) {
        ssize_t count = sendfile(out, in, &done, (size_t)(status->st_size - done));
        if (count < 0)
            return false;
        if (count == 0)
            break;
    }
    /* make and git go by these. */
    return futimens(out, (struct timespec[]){status->st_atim, status->st_mtim}) == 0;
}

static bool copy_folder(const TreeCopy *how, const char *path, Entry from, Entry to, mode_t mode,
                        Error *error)
{
    AUTO_LISTING DIR *listing = listing_open(from.folder, from.name);
    if (!listing || (mkdirat(to.folder, to.name, (mode & 0777) | 0700) != 0 && errno != EEXIST))
        return fail_errno(error, "cannot copy %s", path);
    AUTO_CLOSE int made = openat(to.folder, to.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (how->only_folders && entry->d_type != DT_DIR)
            continue;
        AUTO_FREE char *inner = path_from(path, entry->d_name);
        if (!copy(how, inner, (Entry){dirfd(listing), entry->d_name}, (Entry){made, entry->d_name},
                  error))
            return false;
    }
    return true;
}

static bool copy(const TreeCopy *how, const char *path, Entry from, Entry to, Error *error)
{
    struct stat status;
    if (fstatat(from.folder, from.name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || (how->only_public && errno == EACCES) ||
               fail_errno(error, "cannot copy %s", path);
    mode_t public = S_ISDIR(status.st_mode) ? S_IROTH | S_IXOTH : S_IROTH;
    if ((how->only_public && (status.st_mode & public) != public) ||
        (how->skipped && table_get(how->skipped, view_of(path))))
        return true;
    if (how->replaces)
        unlinkat(to.folder, to.name, 0);
    if (S_ISDIR(status.st_mode))
        return copy_folder(how, path, from, to, status.st_mode, error);
    if ((S_ISREG(status.st_mode) && !copy_file(from, to, &status)) ||
        (S_ISLNK(status.st_mode) && !copy_link(from, to)))
        return errno == ENOENT || fail_errno(error, "cannot copy %s", path);
    return true;
}

bool tree_copy(const TreeCopy *how, const char *source, int folder, const char *name, Error *error)
{
    return copy(how, source, (Entry){AT_FDCWD, source}, (Entry){folder, name}, error);
}
