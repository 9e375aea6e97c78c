/*
 * For LD_PRELOAD: fails one allocation of one of weir's processes. $SCARCITY names a file that
 * holds a Plan, which test_faults_memory.py writes and then reads. It is mapped, so that it still
 * works under seccomp, and in what the process forks.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { NAME_SIZE = 32, MOST_CALLERS = 64, MOST_VARIABLES = 256, MOST_FRAMES = 32 };

/* A library, or the program itself. */
typedef struct {
    char name[NAME_SIZE];
    atomic_long count;
} Caller;

typedef struct {
    char process[NAME_SIZE];
    long turn; /* which of the first caller's allocations fails */
    long fatal_signal;
    Caller callers[MOST_CALLERS];
} Plan;

static Plan *plan;

static const char *name_at(void *address)
{
    struct dl_find_object object;
    if (_dl_find_object(address, &object) != 0 || !object.dlfo_link_map->l_name[0])
        return "weir";
    return basename(object.dlfo_link_map->l_name);
}

__attribute__((noinline)) static bool fails(void)
{
    if (!plan)
        return false;
    void *frames[4] = {0}; /* this, our malloc, weir's malloc, and its caller */
    backtrace(frames, 4);
    const char *name = name_at(frames[3]);
    Caller *caller = plan->callers;
    while (caller->name[0] && strncmp(caller->name, name, NAME_SIZE - 1) != 0)
        caller++;
    if (!caller->name[0])
        strncpy(caller->name, name, NAME_SIZE - 1);
    if (++caller->count != plan->turn || caller != plan->callers)
        return false;
    errno = ENOMEM;
    return true;
}

#define NEXT(function)                          \
    ({                                          \
        static __typeof__(function) *next;      \
        if (!next)                              \
            next = dlsym(RTLD_NEXT, #function); \
        next;                                   \
    })

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void *malloc(size_t size)
{
    return fails() ? NULL : NEXT(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : NEXT(calloc)(count, size);
}

void *realloc(void *block, size_t size)
{
    return size > 0 && fails() ? NULL : NEXT(realloc)(block, size);
}

/* weir gives its other processes an environment of their own. */
int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])
{
    static const char *const PASSED[] = {"LD_PRELOAD=", "SCARCITY="};
    char *variables[MOST_VARIABLES] = {0};
    size_t count = 0;
    for (char **variable = environ; *variable; variable++)
        for (size_t i = 0; i < sizeof PASSED / sizeof *PASSED; i++)
            if (strncmp(*variable, PASSED[i], strlen(PASSED[i])) == 0)
                variables[count++] = *variable;
    while (*envp && count < MOST_VARIABLES - 1)
        variables[count++] = *envp++;
    return NEXT(posix_spawn)(pid, path, actions, attributes, argv, variables);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void on_crash(int number)
{
    void *frames[MOST_FRAMES];
    plan->fatal_signal = number;
    /* NOLINTNEXTLINE(bugprone-signal-handler, cert-sig30-c): begin has loaded what these need */
    backtrace_symbols_fd(frames, backtrace(frames, MOST_FRAMES), STDERR_FILENO);
    _exit(128 + number);
}

__attribute__((constructor)) static void begin(void)
{
    int fd = open(getenv("SCARCITY") ?: "", O_RDWR | O_CLOEXEC);
    Plan *mapped = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    if (mapped == MAP_FAILED || strcmp(mapped->process, program_invocation_short_name) != 0)
        return;
    void *frame;
    backtrace(&frame, 1); /* the first call loads a library */
    plan = mapped;
    signal(SIGSEGV, on_crash);
    signal(SIGABRT, on_crash);
    signal(SIGBUS, on_crash);
    signal(SIGILL, on_crash);
}
