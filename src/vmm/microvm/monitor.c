#include "vmm/microvm/monitor.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/permits.h"
#include "base/privileges.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"

/* Its order is these descriptors. */
enum { OWNER, CONSOLE, DEADLINE, MEMORY, FD_COUNT };

static const CallPermit CALLS[] = {
    {.names = "poll ppoll recvfrom sendto timerfd_settime"},
    {"ioctl", {ARGUMENT_IS(1, FIONREAD)}},
    {0},
};

static void welcome(const int *fds)
{
    char now[32];
    snprintf(now, sizeof now, "%jd\n", (intmax_t)clock_wall());
    send(fds[CONSOLE], now, strlen(now), MSG_NOSIGNAL | MSG_DONTWAIT);
    timerfd_settime(fds[DEADLINE], 0, &(struct itimerspec){0}, NULL);
}

/* Reads what is waiting now and no more, so that a flood cannot hold up an answer. */
static void read_console(const int *fds, ConsoleLog *log)
{
    bool had_booted = log->booted;
    int waiting = 0;
    ioctl(fds[CONSOLE], FIONREAD, &waiting);
    while (waiting > 0) {
        char bytes[4096];
        ssize_t count = recv(fds[CONSOLE], bytes, sizeof bytes, MSG_DONTWAIT);
        if (count <= 0)
            break;
        console_log_add(log, (View){bytes, (size_t)count});
        waiting -= (int)count;
    }
    if (log->booted && !had_booted)
        welcome(fds);
}

static void watch(const int *fds)
{
    int owner = fds[OWNER];
    ConsoleLog log = {0};
    struct pollfd watched[] = {{owner, POLLIN, 0}, {fds[CONSOLE], POLLIN, 0}};
    while (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) > 0) {
        read_console(fds, &log);
        if (watched[1].revents & ~POLLIN)
            watched[1].fd = -1;
        char question;
        if (watched[0].revents &&
            (recv(owner, &question, 1, 0) != 1 || send(owner, &log, sizeof log, MSG_NOSIGNAL) < 0))
            return;
    }
}

/* It carries on in a child of its own, so that nobody has to wait for its end. */
void monitor_main(void)
{
    View order = attendant_enter(MONITOR_NAME);
    int fds[FD_COUNT];
    memcpy(fds, order.data, sizeof fds);
    close_all_but(fds, FD_COUNT);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    Error ignored;
    if (fork() == 0 && privileges_drop(&ignored) && permit_only_calls(CALL_LISTS(CALLS), &ignored))
        watch(fds);
}

static bool ask(int monitor, ConsoleLog *log)
{
    return TEMP_FAILURE_RETRY(send(monitor, "?", 1, MSG_NOSIGNAL)) == 1 &&
           TEMP_FAILURE_RETRY(recv(monitor, log, sizeof *log, 0)) == sizeof *log;
}

int monitor_start(const MonitorSpec *spec, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, "cannot make a line to the microVM's monitor");
        return -1;
    }
    AUTO_CLOSE int line = ends[0];
    int fds[] = {[OWNER] = ends[1],
                 [CONSOLE] = spec->console,
                 [DEADLINE] = spec->deadline,
                 [MEMORY] = spec->memory};
    pid_t parent = attendant_start(
        &(AttendantSpec){MONITOR_NAME, {(const char *)fds, sizeof fds}, fds, FD_COUNT}, error);
    fd_close(&ends[1]);
    if (parent < 0)
        return -1;
    TEMP_FAILURE_RETRY(waitpid(parent, NULL, 0));
    if (ask(line, &(ConsoleLog){0}))
        return fd_take(&line);
    fail(error, "the microVM's monitor could not fork, or could not confine itself");
    return -1;
}

ConsoleLog monitor_ask(int monitor)
{
    ConsoleLog log;
    return ask(monitor, &log) ? log : (ConsoleLog){0};
}
