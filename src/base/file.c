#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

static bool read_path(const char *path, int flags, size_t limit, Buffer *out, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | flags);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    return fd_read_all(fd, path, limit, out, error);
}

bool file_read(const char *path, size_t limit, Buffer *out, Error *error)
{
    return read_path(path, 0, limit, out, error);
}

bool file_read_regular(const char *path, size_t limit, Buffer *out, Error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "%s is not a regular file", path);
    /* Some of /proc's files would wait too, and the name may have gone to a pipe meanwhile. */
    return read_path(path, O_NONBLOCK, limit, out, error);
}

bool fd_read_all(int fd, const char *name, size_t limit, Buffer *out, Error *error)
{
    for (size_t total = 0; total <= limit;) {
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, 64 * KIB), 64 * KIB));
        if (count < 0)
            return fail_errno(error, "cannot read %s", name);
        if (count == 0)
            return true;
        buffer_commit(out, (size_t)count);
        total += (size_t)count;
    }
    fail(error, "%s is larger than the limit of %zu bytes", name, limit);
    errno = EFBIG;
    return false;
}

bool file_write(const char *path, View contents, mode_t mode, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, mode);
    if (fd < 0 || !fd_write_all(fd, contents))
        return fail_errno(error, "cannot write %s", path);
    return true;
}

bool folder_make(const char *path, mode_t mode, Error *error)
{
    size_t length = strlen(path);
    for (size_t end = 1; end <= length; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        AUTO_FREE char *folder = string_copy((View){path, end});
        if (mkdir(folder, mode) != 0 && errno != EEXIST)
            return fail_errno(error, "cannot make the folder %s", folder);
    }
    return true;
}

bool fd_write_all(int fd, View bytes)
{
    while (bytes.length > 0) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes.data, bytes.length));
        if (count < 0)
            return false;
        bytes = view_after(bytes, (size_t)count);
    }
    return true;
}

bool fd_map(int fd, View *contents)
{
    struct stat status;
    off_t size = fstat(fd, &status) == 0 ? status.st_size : -1;
    void *bytes = size > 0 ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    bool is_mapped = size >= 0 && bytes != MAP_FAILED;
    *contents = is_mapped ? (View){bytes, (size_t)size} : (View){0};
    return is_mapped;
}

void fd_unmap(View contents)
{
    if (contents.length > 0)
        munmap((void *)contents.data, contents.length);
}

void fd_close(int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

int fd_take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}
