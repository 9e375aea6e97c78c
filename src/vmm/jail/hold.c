#include "vmm/jail/hold.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/nsfs.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/handover.h"

#define HOLDING_TIME (10 * SECOND)
/* A vfork's parent sleeps until its child goes on. Other sleeps may yet end in a new process. */
#define LONG_SLEEP (500 * MILLISECOND)

/* One round of all threads. The jail is held when two in a row have found nothing to wait for. */
typedef struct {
    ino_t namespace;
    Microseconds last_seized;
    bool is_still;
    pid_t unheld;   /* a thread that could not be seized */
    pid_t *stopped; /* the threads that got SIGSTOP, in any round */
    size_t stopped_count;
} Round;

static bool is_inside(int process, ino_t jail)
{
    AUTO_CLOSE int namespace = openat(process, "ns/pid", O_RDONLY | O_CLOEXEC);
    for (struct stat status; namespace >= 0 && fstat(namespace, &status) == 0;) {
        if (status.st_ino == jail)
            return true;
        AUTO_CLOSE int inner = fd_take(&namespace);
        namespace = ioctl(inner, NS_GET_PARENT);
    }
    return false;
}

static const char *field(const char *status, const char *name)
{
    const char *found = strstr(status, name);
    return found ? found + strlen(name) : "0";
}

/* Only its tracer lets a traced thread out of a stop, so it is enough to hold that one. */
static bool waits_for_held_tracer(char state, pid_t tracer)
{
    AUTO_FREE char *path = string_format("/proc/%d/status", tracer);
    AUTO_BUFFER Buffer text = {0};
    Error ignored;
    return state == 't' && file_read(path, 64 * KIB, &text, &ignored) &&
           strtol(field(buffer_string(&text), "\nTracerPid:\t"), NULL, 10) == getpid();
}

static void hold_thread(Round *round, int threads, const char *name)
{
    AUTO_FREE char *path = path_from(name, "status");
    AUTO_CLOSE int fd = openat(threads, path, O_RDONLY | O_CLOEXEC);
    char status[KIB];
    ssize_t length = fd < 0 ? 0 : read(fd, status, sizeof status - 1);
    status[MAX(length, 0)] = '\0';
    pid_t thread = (pid_t)strtol(name, NULL, 10);
    pid_t tracer = (pid_t)strtol(field(status, "\nTracerPid:\t"), NULL, 10);
    char state = field(status, "\nState:\t")[0];
    if (state == 'Z')
        return;
    if (tracer == getpid()) {
        round->is_still &=
            state == 't' || (state == 'D' && clock_steady() - round->last_seized > LONG_SLEEP);
    } else if (tracer == 0 || !waits_for_held_tracer(state, tracer)) {
        round->is_still = false;
        if (tracer != 0 && state != 't' && syscall(SYS_tkill, thread, SIGSTOP) == 0)
            *APPEND(round->stopped, round->stopped_count) = thread;
        if (ptrace(PTRACE_SEIZE, thread, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0)
            round->last_seized = clock_steady();
        else
            round->unheld = thread;
    }
}

static void go_round(Round *round)
{
    round->is_still = true;
    round->unheld = 0;
    AUTO_LISTING DIR *processes = listing_open(AT_FDCWD, "/proc");
    for (const struct dirent *entry; (entry = listing_next(processes));) {
        uint64_t id;
        if (!view_to_number(view_of(entry->d_name), &id))
            continue;
        AUTO_CLOSE int process = openat(dirfd(processes), entry->d_name, O_PATH | O_CLOEXEC);
        AUTO_LISTING DIR *threads =
            is_inside(process, round->namespace) ? listing_open(process, "task") : NULL;
        for (const struct dirent *thread; threads && (thread = listing_next(threads));)
            hold_thread(round, dirfd(threads), thread->d_name);
    }
}

/*
 * A thread that the guest traces cannot be seized, and cannot stop while it is in vfork with a
 * child that is held. It is not left so: the guest could set a timer to kill the child and wake it.
 */
static bool is_deadlocked(const Round *round)
{
    return round->unheld && clock_steady() - round->last_seized > LONG_SLEEP;
}

static bool go_round_until_still(Round *round)
{
    Microseconds end = clock_steady() + HOLDING_TIME;
    for (; clock_steady() < end && !is_deadlocked(round); poll(NULL, 0, 1)) {
        bool was_still = round->is_still;
        go_round(round);
        if (was_still && round->is_still)
            return true;
    }
    return false;
}

/* Or their tracers would pass SIGSTOP on after the pause. This wakes no thread that is held. */
static void take_back_stops(Round *round)
{
    for (size_t i = 0; i < round->stopped_count; i++)
        syscall(SYS_tkill, round->stopped[i], SIGCONT);
    free(round->stopped);
}

static bool hold_all(pid_t init, Error *error)
{
    AUTO_FREE char *path = string_format("/proc/%d/ns/pid", init);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_errno(error, "cannot find its processes");
    Round round = {.namespace = status.st_ino, .last_seized = clock_steady()};
    bool is_held = go_round_until_still(&round);
    take_back_stops(&round);
    return is_held ||
           fail(error, round.unheld ? "there is no freezer here, and a process cannot be traced"
                                    : "a process is stuck in the kernel");
}

/* It tells of success by an empty message. */
static void live_as_tracer(pid_t init, pid_t parent, int answer)
{
    Error error = {0};
    close_all_but(&answer, 1);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        return;
    bool held = hold_all(init, &error);
    if (fd_write_all(answer, (View){error.message, strlen(error.message) + 1}) && held)
        while (waitpid(-1, NULL, __WALL) > 0) /* what is killed meanwhile passes through here */
            continue;
}

pid_t jail_hold(pid_t init, Error *error)
{
    int ends[2] = {-1, -1};
    pid_t self = getpid();
    pid_t tracer = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    AUTO_CLOSE int answer = ends[0];
    if (tracer == 0) {
        live_as_tracer(init, self, ends[1]);
        _exit(EXIT_SUCCESS);
    }
    fd_close(&ends[1]);
    if (tracer < 0) {
        fail_errno(error, "cannot start a process to hold it");
        return -1;
    }
    fail(error, "the process that was to hold it was killed");
    if (read(answer, error->message, sizeof error->message) == 1)
        return tracer;
    jail_release(&tracer);
    return -1;
}

void jail_release(pid_t *tracer)
{
    if (*tracer > 0 && kill(*tracer, SIGKILL) == 0)
        waitpid(*tracer, NULL, 0);
    *tracer = 0;
}
