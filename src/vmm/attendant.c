#include "vmm/attendant.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* A warden looks there for git's settings. */
static const char *const VARIABLES[] = {"HOME", "XDG_CONFIG_HOME"};

int spawn_weir(const char *name, const posix_spawn_file_actions_t *actions, bool blocks_signals,
               char *const *environment, pid_t *child)
{
    sigset_t blocked;
    (blocks_signals ? sigfillset : sigemptyset)(&blocked);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    AUTO_FREE char *argument = string_copy(view_of(name));
    int result = posix_spawn(child, "/proc/self/exe", actions, &attributes,
                             (char *[]){argument, NULL}, environment);
    posix_spawnattr_destroy(&attributes);
    return result;
}

/* Returns an error number. */
static int spawn(const AttendantSpec *spec, int order, char **environment, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int result = posix_spawn_file_actions_adddup2(&actions, order, STDIN_FILENO);
    for (size_t i = 0; result == 0 && i < spec->fd_count; i++)
        if (spec->fds[i] >= 0)
            result = posix_spawn_file_actions_adddup2(&actions, spec->fds[i], spec->fds[i]);
    result = result ?: spawn_weir(spec->name, &actions, true, environment, child);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

pid_t attendant_start(const AttendantSpec *spec, Error *error)
{
    char *environment[COUNT(VARIABLES) + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(VARIABLES); i++)
        if (getenv(VARIABLES[i]))
            environment[count++] = string_format("%s=%s", VARIABLES[i], getenv(VARIABLES[i]));

    pid_t child = -1;
    AUTO_CLOSE int order = memfd_create("order", MFD_CLOEXEC);
    if (order >= 0 && fd_write_all(order, spec->order))
        errno = spawn(spec, order, environment, &child);
    if (child < 0)
        fail_errno(error, "cannot start %s", spec->name);
    while (count > 0)
        free(environment[--count]);
    return child;
}

View attendant_enter(const char *name)
{
    prctl(PR_SET_NAME, name);
    signal(SIGCHLD, SIG_DFL);
    size_t size = (size_t)lseek(STDIN_FILENO, 0, SEEK_END);
    const char *order = mmap(NULL, size, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0);
    if (order == MAP_FAILED)
        _exit(EXIT_FAILURE);
    return (View){order, size};
}

void *attendant_report_map(int file, size_t size)
{
    void *report = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return allocated(report == MAP_FAILED ? NULL : report);
}

void *attendant_report_make(int *file, size_t size, Error *error)
{
    *file = memfd_create("report", MFD_CLOEXEC);
    if (*file >= 0 && ftruncate(*file, (off_t)size) == 0)
        return attendant_report_map(*file, size);
    fail_errno(error, "cannot share memory with another process");
    return NULL;
}
