#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

const char *path_below(const char *folder, const char *path)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(folder, path, length) != 0)
        return NULL;
    if (path[length] == '\0')
        return path + length;
    return path[length] == '/' ? path + length + 1 : NULL;
}

char *path_from(const char *folder, const char *path)
{
    if (path[0] == '/')
        return string_copy(view_of(path));
    return string_format("%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

DIR *listing_open(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? NULL : allocated(fdopendir(fd));
}

const struct dirent *listing_next(DIR *listing)
{
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        struct stat status;
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            entry->d_type = IFTODT(status.st_mode);
        return entry;
    }
    return NULL;
}

void listing_close(DIR **listing)
{
    if (*listing)
        closedir(*listing);
    *listing = NULL;
}

int folder_lock(int parent, const char *name, int kind)
{
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, kind)) == 0 ? fd_take(&fd) : -1;
}

void folder_remove(int parent, const char *name)
{
    AUTO_LISTING DIR *listing = listing_open(parent, name);
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (entry->d_type == DT_DIR)
            folder_remove(dirfd(listing), entry->d_name);
        else
            unlinkat(dirfd(listing), entry->d_name, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
}
