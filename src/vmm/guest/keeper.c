#include "vmm/guest/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/guest/brand.h"
#include "vmm/guest/kernel.h"
#include "vmm/guest/tripwire.h"

enum { ORPHAN_CHECK_MICROSECONDS = 200000 };

/* The first thing said. */
typedef struct {
    pid_t command;    /* or errno, negated */
    int has_tripwire; /* as the keeper's standard input */
} Birth;

static void say(const void *message, size_t size)
{
    UNUSED bool said = fd_write_all(STDOUT_FILENO, (View){message, size});
}

static bool has_living_children(void)
{
    pid_t ended;
    do
        ended = waitpid(-1, NULL, WNOHANG | __WALL);
    while (ended > 0);
    return ended == 0;
}

static int take_descriptor(pid_t pid, int fd)
{
    AUTO_CLOSE int handle = pidfd_open(pid, 0);
    return handle < 0 ? -1 : pidfd_getfd(handle, fd, 0);
}

/*
 * A tripwire that the agent cannot take would stop the command for good. The two have the same
 * rights, so the keeper finds that out by taking one of the agent's descriptors.
 */
static int lay_tripwire(int agents_line)
{
    AUTO_CLOSE int taken = take_descriptor(getppid(), agents_line);
    return taken < 0 ? -1 : tripwire_lay();
}

/* Returns only in the command's process. */
static void keep(int line, int agents_line)
{
    bool adopts = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    AUTO_CLOSE int tripwire = lay_tripwire(agents_line);
    pid_t command = adopts || brand_descendants() ? fork() : -1;
    if (command == 0)
        return;
    command = command > 0 ? command : -errno;
    dup2(line, STDOUT_FILENO);
    dup2(tripwire, STDIN_FILENO);
    say(&(Birth){command, tripwire >= 0}, sizeof(Birth));
    close_range(STDERR_FILENO, INT_MAX, 0);
    prctl(PR_SET_NAME, "weir-keeper");
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, __WALL)) > 0;)
        if (ended == command) {
            bool leaves_processes = adopts ? has_living_children() : brand_is_borne();
            say(&(KeeperNews){status, leaves_processes}, sizeof(KeeperNews));
            command = 0;
        }
    while (!adopts && brand_is_borne())
        usleep(ORPHAN_CHECK_MICROSECONDS);
    _exit(EXIT_SUCCESS);
}

static bool has_news(int line)
{
    return poll(&(struct pollfd){.fd = line, .events = POLLIN}, 1, 0) == 1;
}

pid_t keeper_fork(Keeper *keeper)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pid_t pid = kernel_fork();
    if (pid == 0) {
        keep(ends[1], ends[0]);
        return 0;
    }
    AUTO_CLOSE int line = ends[0];
    fd_close(&ends[1]);
    Birth birth = {.command = -ECHILD};
    if (pid < 0 || read(line, &birth, sizeof birth) < 0 || fcntl(line, F_SETFL, O_NONBLOCK) != 0)
        return -1;
    if (birth.command < 0) {
        errno = -birth.command;
        return -1;
    }
    int tripwire = birth.has_tripwire ? take_descriptor(pid, STDIN_FILENO) : -1;
    /* A command that ends before its exec takes its keeper along, and needs no tripwire. */
    if (birth.has_tripwire && tripwire < 0 && !has_news(line)) {
        kill(birth.command, SIGKILL);
        return -1;
    }
    *keeper = (Keeper){pid, fd_take(&line), tripwire};
    return birth.command;
}

bool keeper_hear(Keeper *keeper, KeeperNews *news)
{
    ssize_t count = keeper->line < 0 ? 0 : read(keeper->line, news, sizeof *news);
    if (count == 0) {
        fd_close(&keeper->line);
        keeper->pid = 0;
    }
    return count == sizeof *news;
}
