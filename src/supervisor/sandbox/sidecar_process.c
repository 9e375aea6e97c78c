#include "supervisor/sandbox/sidecar_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "proxy/protocol.h"
#include "proxy/sidecar.h"
#include "supervisor/roots.h"
#include "tap/capture.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"

/* What the sidecar gets, by the number that it gets it under. */
typedef struct {
    int fds[SIDECAR_FD_END];
} Inheritance;

static void inheritance_close(Inheritance *inheritance)
{
    for (size_t i = 0; i < COUNT(inheritance->fds); i++)
        fd_close(&inheritance->fds[i]);
}

static bool make_pair(int *ours, int *theirs, Error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return fail_errno(error, "cannot make a socket pair");
    *ours = pair[0];
    *theirs = pair[1];
    return true;
}

static bool gather(SidecarProcess *process, int *fds, int capture, Error *error)
{
    fds[STDIN_FILENO] = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (capture >= 0 && (fds[SIDECAR_FD_CAPTURE] = fcntl(capture, F_DUPFD_CLOEXEC, 0)) < 0)
        return fail_errno(error, "cannot pass on the capture");
    return make_pair(&process->complaints, &fds[STDERR_FILENO], error) &&
           make_pair(&process->channel, &fds[SIDECAR_FD_SUPERVISOR], error) &&
           make_pair(&process->agent, &fds[SIDECAR_FD_AGENT], error) &&
           make_pair(&process->commands, &fds[SIDECAR_FD_COMMANDS], error) &&
           roots_open(&fds[SIDECAR_FD_ROOTS], error);
}

/* By way of higher numbers, since one descriptor may stand in another's place. */
static int put_in_place(posix_spawn_file_actions_t *actions, const int *fds)
{
    int high = SIDECAR_FD_END, result = 0;
    for (int i = 0; i < SIDECAR_FD_END; i++)
        high = MAX(high, fds[i] + 1);
    for (int i = 0; result == 0 && i < SIDECAR_FD_END; i++)
        result = posix_spawn_file_actions_adddup2(actions, fds[fds[i] >= 0 ? i : STDIN_FILENO],
                                                  high + i);
    for (int i = 0; result == 0 && i < SIDECAR_FD_END; i++)
        result = posix_spawn_file_actions_adddup2(actions, high + i, i);
    if (result == EBADF) /* which it says of a number past the limit */
        return EMFILE;
    return result ?: posix_spawn_file_actions_addclosefrom_np(actions, SIDECAR_FD_END);
}

/* Returns an error number. */
static int spawn(const int *fds, pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int result = put_in_place(&actions, fds)
                     ?: spawn_weir(SIDECAR_NAME, &actions, false, (char *[]){NULL}, pid);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

bool sidecar_process_start(SidecarProcess *process, int capture, Error *error)
{
    __attribute__((cleanup(inheritance_close))) Inheritance inheritance;
    memset(&inheritance, -1, sizeof inheritance);
    if (!gather(process, inheritance.fds, capture, error))
        return false;
    errno = spawn(inheritance.fds, &process->pid);
    return errno == 0 || fail_errno(error, "cannot start the sidecar");
}

void sidecar_process_send_gateway(const SidecarProcess *process, const Gateway *gateway)
{
    if (!fd_send(process->channel, gateway->network_namespace))
        shutdown(process->channel, SHUT_WR);
}

/* It ends when its channel does. */
void sidecar_process_main(void)
{
    Error error = {"it was not sent its gateway"};
    int network = capture_prepare(&error) ? fd_receive(SIDECAR_FD_SUPERVISOR) : -1;
    if (network < 0 || !gateway_enter_by_network(network, &error)) {
        dprintf(STDERR_FILENO, "%s\n", error.message);
        _exit(EXIT_FAILURE);
    }
    close(network);
    sidecar_main();
}

void sidecar_process_complaints(const SidecarProcess *process, Buffer *out)
{
    AUTO_FREE char *bytes = reallocate(NULL, 64 * KIB, 1);
    ssize_t count = recv(process->complaints, bytes, 64 * KIB, MSG_DONTWAIT);
    text_add_printable_lines(out, (View){bytes, (size_t)MAX(count, 0)});
}

/* The kernel takes tens of milliseconds to close its packet ring, and no one need wait for that. */
void sidecar_process_kill(SidecarProcess *process)
{
    if (process->pid > 0) {
        kill(process->pid, SIGKILL);
        waitpid(process->pid, NULL, WNOHANG);
    }
    process->pid = 0;
}

void sidecar_process_free(SidecarProcess *process)
{
    sidecar_process_kill(process);
    fd_close(&process->channel);
    fd_close(&process->agent);
    fd_close(&process->commands);
    fd_close(&process->complaints);
}
