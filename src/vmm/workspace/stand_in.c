#include "vmm/workspace/stand_in.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/mounts.h"

enum { ATTEMPTS = 8 };

static bool make(const StandIn *stand_in)
{
    int folder = stand_in->folder;
    struct stat owner;
    if (stand_in->contents) {
        AUTO_CLOSE int fd =
            openat(folder, stand_in->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        if (fd < 0 || !fd_write_all(fd, view_of(stand_in->contents)))
            return false;
    } else if (mkdirat(folder, stand_in->name, 0755) != 0) {
        return false;
    }
    return geteuid() != 0 ||
           (fstat(folder, &owner) == 0 &&
            fchownat(folder, stand_in->name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW) == 0);
}

/* Its last user may be removing it at the same moment. */
bool stand_in_hold(StandIn *stand_in, const char *path, const char *contents)
{
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *folder = string_copy((View){path, (size_t)(slash - path)});
    *stand_in = (StandIn){.folder = open_exactly(AT_FDCWD, folder),
                          .fd = -1,
                          .name = string_copy(view_of(slash + 1)),
                          .contents = contents};
    for (int attempt = 0; attempt < ATTEMPTS; attempt++, usleep(1000)) {
        stand_in->made = make(stand_in);
        if (!stand_in->made && errno != EEXIST)
            return false;
        stand_in->fd = openat(stand_in->folder, stand_in->name,
                              O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        struct stat status;
        if (stand_in->fd >= 0 && flock(stand_in->fd, LOCK_SH | LOCK_NB) == 0 &&
            fstat(stand_in->fd, &status) == 0 && status.st_nlink > 0)
            return true;
        fd_close(&stand_in->fd);
    }
    return false;
}

void stand_in_release(StandIn *stand_in)
{
    char found[128];
    if (stand_in->fd >= 0 && flock(stand_in->fd, LOCK_EX | LOCK_NB) == 0) {
        ssize_t length = pread(stand_in->fd, found, sizeof found, 0);
        if (length > 0 && stand_in->contents &&
            view_equals((View){found, (size_t)length}, view_of(stand_in->contents)))
            unlinkat(stand_in->folder, stand_in->name, 0);
        else if (stand_in->made)
            unlinkat(stand_in->folder, stand_in->name, AT_REMOVEDIR);
    }
    fd_close(&stand_in->fd);
    fd_close(&stand_in->folder);
    free(stand_in->name);
}
