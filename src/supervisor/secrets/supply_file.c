/*
 * A file passes through states that nobody means while it is replaced: missing, empty, or half
 * written. So requests wait from the first sign of a change until the file is whole again, and only
 * if that takes too long is it judged as it stands.
 */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "supervisor/secrets/supply_kinds.h"
#include "supervisor/timer.h"

#define PATIENCE (2 * SECOND)

typedef struct {
    Supply supply;
    const char *path;
    char *pinned; /* where the path must lead, or NULL */
    Watch *watch;
    struct event *patience;
} FileSupply;

/* With no link followed, in case one has been put in since the path was resolved. */
static int open_file(const FileSupply *file, Error *error)
{
    AUTO_FREE char *real = realpath(file->path, NULL);
    if (real && file->pinned && strcmp(real, file->pinned) != 0) {
        fail(error, "%s now leads through a link that the sandbox could have made", file->path);
        return -1;
    }
    struct open_how how = {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    int fd = real ? (int)syscall(SYS_openat2, AT_FDCWD, real, &how, sizeof how) : -1;
    if (fd < 0)
        fail_errno(error, "cannot open %s", file->path);
    return fd;
}

static bool read_value(FileSupply *file, Value *value, Error *error)
{
    watch_renew(file->watch);
    AUTO_CLOSE int fd = open_file(file, error);
    if (fd < 0)
        return false;
    AUTO_WIPE Buffer room = {0};
    ssize_t count = pread(fd, buffer_reserve(&room, LONGEST_SECRET + 1), LONGEST_SECRET + 1, 0);
    if (count < 0)
        return fail_errno(error, "cannot read %s", file->path);
    return value_parse((View){buffer_data(&room), (size_t)count}, file->supply.spec.rule,
                       file->path, value, error);
}

static void fetch(Supply *supply)
{
    FileSupply *file = (FileSupply *)supply;
    if (evtimer_pending(file->patience, NULL))
        return;
    AUTO_VALUE Value value = {0};
    Error error;
    if (read_value(file, &value, &error))
        supply_deliver(supply, &value);
    else
        supply_fail(supply, &error);
}

static void on_patience_over(UNUSED int fd, UNUSED short what, void *supply)
{
    fetch(supply);
}

static void on_change(void *context, bool is_being_written)
{
    FileSupply *file = context;
    AUTO_VALUE Value value = {0};
    Error ignored;
    if (read_value(file, &value, &ignored) && !is_being_written && watch_is_calm(file->watch)) {
        evtimer_del(file->patience);
        supply_deliver(&file->supply, &value);
    } else if (!evtimer_pending(file->patience, NULL)) {
        timer_set(file->patience, PATIENCE);
        supply_hold(&file->supply);
    }
}

static void release(Supply *supply)
{
    FileSupply *file = (FileSupply *)supply;
    event_free(file->patience);
    free(file->pinned);
}

bool supply_file_suits(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    return real && stat(real, &status) == 0 && S_ISREG(status.st_mode);
}

Supply *supply_file_new(SupplySpec spec, const char *path, bool guest_can_write, Watcher *watcher)
{
    static const SupplyKind KIND = {fetch, release};
    FileSupply *file = supply_new(sizeof *file, &KIND, spec, path);
    file->path = path;
    if (guest_can_write)
        file->pinned = realpath(path, NULL) ?: string_copy(view_of(path));
    file->watch = watcher_add(watcher, path, on_change, file);
    file->patience = allocated(evtimer_new(spec.base, on_patience_over, file));
    return &file->supply;
}
