#include "vmm/guest/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static char draft_path[PATH_MAX]; /* empty unless there is a draft */

static void on_terminate(UNUSED int number)
{
    unlink(draft_path);
    _exit(ERRAND_FAILED);
}

void errand_quit(ErrandStatus status, const char *subject, const char *reason)
{
    unlink(draft_path);
    dprintf(STDERR_FILENO, "%s: %s\n", subject, reason);
    _exit((int)status);
}

static ErrandStatus status_of(int number)
{
    switch (number) {
    case ENOENT:
    case ECONNREFUSED:
        return ERRAND_NOT_FOUND;
    case EISDIR:
    case ENOTDIR:
    case EEXIST:
    case ELOOP:
    case ENAMETOOLONG:
        return ERRAND_WRONG_KIND;
    case EACCES:
    case EPERM:
    case EROFS:
    case EBUSY:
        return ERRAND_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return ERRAND_NO_SPACE;
    default:
        return ERRAND_FAILED;
    }
}

void errand_fail(const char *subject)
{
    errand_quit(status_of(errno), subject, strerror(errno));
}

static void require_regular(const char *path, const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errand_quit(ERRAND_WRONG_KIND, path,
                    S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a regular file");
}

/* It is looked at first, as merely opening a FIFO or a device can act on it. */
int errand_open(const char *path, struct stat *status)
{
    if (stat(path, status) != 0)
        errand_quit(errno == ENOTDIR ? ERRAND_NOT_FOUND : status_of(errno), path, strerror(errno));
    require_regular(path, status);
    int file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 || fstat(file, status) != 0)
        errand_fail(path);
    require_regular(path, status);
    return file;
}

static View folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return (View){path, slash ? (size_t)(slash - path) : 0};
}

void errand_make_parents(const char *path)
{
    AUTO_FREE char *folder = string_copy(folder_of(path));
    if (access(folder, F_OK) != 0 && !folder_make(folder, 0755, &(Error){0}))
        errand_fail(folder);
}

int draft_open(const char *path)
{
    errand_make_parents(path);
    snprintf(draft_path, sizeof draft_path, "%.*s/.weir-XXXXXX", VIEW_ARGS(folder_of(path)));
    int draft = mkostemp(draft_path, O_CLOEXEC);
    if (draft < 0)
        errand_fail(path);
    return draft;
}

void draft_finish(int draft, const char *path, mode_t mode)
{
    if (fchmod(draft, mode & ACCESSPERMS) != 0 || close(draft) != 0 ||
        rename(draft_path, path) != 0)
        errand_fail(path);
    draft_path[0] = '\0';
}

static void copy(int from, int to, const char *path)
{
    static char chunk[AGENT_CHUNK];
    for (ssize_t count; (count = read(from, chunk, sizeof chunk)) != 0;)
        if (count < 0 || !fd_write_all(to, (View){chunk, (size_t)count}))
            errand_fail(path);
}

static void errand_read(char *const *arguments)
{
    struct stat status;
    AUTO_CLOSE int file = errand_open(arguments[0], &status);
    copy(file, STDOUT_FILENO, arguments[0]);
}

/* As with a shell's `>`, a link is written through, and a file keeps its mode and its owner. */
static void errand_write(char *const *arguments)
{
    AUTO_FREE char *target = realpath(arguments[0], NULL);
    const char *path = target ? target : arguments[0], *mode = arguments[1];
    struct stat old = {.st_mode = S_IFREG | 0644};
    bool exists = stat(path, &old) == 0;
    require_regular(arguments[0], &old);
    if (view_ends_with(view_of(path), VIEW("/")))
        errand_quit(ERRAND_WRONG_KIND, path, "it names a folder");
    int draft = draft_open(path);
    copy(STDIN_FILENO, draft, path);
    if (exists)
        (void)!fchown(draft, old.st_uid, old.st_gid); /* A share's files have one owner. */
    draft_finish(draft, path, mode && mode[0] ? (mode_t)strtoul(mode, NULL, 8) : old.st_mode);
}

void errand_run(Errand errand, char *const *arguments)
{
    static void (*const ERRANDS[ERRAND_COUNT])(char *const *arguments) = {
        [ERRAND_READ] = errand_read,       [ERRAND_WRITE] = errand_write,
        [ERRAND_PACK] = errand_pack,       [ERRAND_UNPACK] = errand_unpack,
        [ERRAND_CONNECT] = errand_connect,
    };
    prctl(PR_SET_NAME, "weir-errand");
    close_range(STDERR_FILENO + 1, INT_MAX, 0);
    signal(SIGTERM, on_terminate);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    ERRANDS[errand](arguments);
    _exit(ERRAND_DONE);
}
