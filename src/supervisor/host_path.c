#include "supervisor/host_path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"

enum { LINK_LIMIT = 40 };

/* A resolution in progress. `real` has no slash at its end, so it is empty at the root. */
typedef struct {
    const MachineSpec *machine;
    bool keeps_last_link; /* if a guest can write it */
    Buffer real, ahead;
    int links;
} Walk;

/* A workspace that is read-only or copied today may have been writable yesterday. */
static bool guest_can_write(const MachineSpec *machine, const char *path)
{
    bool exposed = machine->workspace.source && path_below(machine->workspace.source, path);
    for (size_t i = 0; i < machine->mount_count; i++)
        exposed |= machine->mounts[i].mode == SHARE_WRITABLE &&
                   path_below(machine->mounts[i].source, path);
    return exposed;
}

static void leave_last_part(Buffer *path)
{
    const char *text = buffer_string(path), *slash = strrchr(text, '/');
    buffer_truncate(path, slash ? (size_t)(slash - text) : 0);
}

static bool follow_if_link(Walk *walk, Error *error)
{
    const char *path = buffer_string(&walk->real);
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    if (length <= 0)
        return true;
    if (guest_can_write(walk->machine, path))
        return (walk->keeps_last_link && buffer_length(&walk->ahead) == 0) ||
               fail(error,
                    "%s is a symbolic link that a sandbox could have made; if you trust it, give "
                    "the path that it leads to",
                    path);
    if (++walk->links > LINK_LIMIT)
        return fail(error, "%s leads through too many symbolic links", path);

    leave_last_part(&walk->real);
    if (target[0] == '/')
        buffer_truncate(&walk->real, 0);
    Buffer ahead = {0};
    buffer_format(&ahead, "%.*s/%s", (int)length, target, buffer_string(&walk->ahead));
    buffer_free(&walk->ahead);
    walk->ahead = ahead;
    return true;
}

static bool take_step(Walk *walk, Error *error)
{
    View part, rest;
    view_cut(buffer_view(&walk->ahead), '/', &part, &rest);
    bool up = view_equals(part, VIEW(".."));
    bool down = !up && part.length > 0 && !view_equals(part, VIEW("."));
    if (up)
        leave_last_part(&walk->real);
    if (down)
        buffer_format(&walk->real, "/%.*s", VIEW_ARGS(part));
    buffer_consume(&walk->ahead, part.length + 1);
    return !down || follow_if_link(walk, error);
}

static char *resolve(const char *path, Walk walk, Error *error)
{
    AUTO_FREE char *current = path[0] == '/' ? NULL : getcwd(NULL, 0);
    bool sound = path[0] == '/' || current || fail_errno(error, "cannot find the current folder");
    buffer_format(&walk.ahead, "%s/%s", current ? current : "", path);
    while (sound && buffer_length(&walk.ahead) > 0)
        sound = take_step(&walk, error);
    if (buffer_length(&walk.real) == 0)
        buffer_add_byte(&walk.real, '/');
    char *real = sound ? string_copy(buffer_view(&walk.real)) : NULL;
    buffer_free(&walk.real);
    buffer_free(&walk.ahead);
    return real;
}

char *host_path_resolve(const char *path, const MachineSpec *machine, Error *error)
{
    return resolve(path, (Walk){.machine = machine}, error);
}

/* Another sandbox may be at work in the same folder, so the kernel checks for links once more. */
static int replace_file(char *real, mode_t mode)
{
    char *name = strrchr(real, '/');
    *name++ = '\0';
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_CLOSE int folder = (int)syscall(SYS_openat2, AT_FDCWD, real, &how, sizeof how);
    if (folder < 0 || (unlinkat(folder, name, 0) != 0 && errno != ENOENT))
        return -1;
    return openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

/* N for /dev/stdout, /dev/stderr and /dev/fd/N, or -1. Opening one anew would empty its file. */
static int named_descriptor(View path)
{
    uint64_t number;
    if (view_starts_with(path, VIEW("/dev/fd/")) &&
        view_to_number(view_after(path, strlen("/dev/fd/")), &number) && number <= INT_MAX)
        return (int)number;
    return view_equals(path, VIEW("/dev/stdout"))   ? STDOUT_FILENO
           : view_equals(path, VIEW("/dev/stderr")) ? STDERR_FILENO
                                                    : -1;
}

int host_path_create(const char *path, mode_t mode, const MachineSpec *machine, Error *error)
{
    int fd = named_descriptor(view_of(path));
    if (fd >= 0) {
        fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    } else {
        AUTO_FREE char *real =
            resolve(path, (Walk){.machine = machine, .keeps_last_link = true}, error);
        if (!real)
            return -1;
        fd = guest_can_write(machine, real)
                 ? replace_file(real, mode)
                 : open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, mode);
    }
    if (fd < 0)
        fail_errno(error, "cannot write %s", path);
    return fd;
}
