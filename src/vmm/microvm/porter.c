#include "vmm/microvm/porter.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privileges.h"
#include "vmm/handover.h"
#include "vmm/microvm/vmm.h"

enum {
    CONTROL = VMM_FIRST_FD + VMM_CONTROL,
    HOST = VMM_FIRST_FD + VMM_AGENT,
    OWNER = VMM_FIRST_FD + VMM_PORTER,
};

#define PATIENCE (30 * SECOND)
#define LOAD (64 * KIB)

typedef struct {
    int listener, guest;
    Buffer to_guest, to_host;
} Porter;

/* Firecracker gives no sign of being ready. The owner bounds this wait. */
static void connect_to_api(void)
{
    struct sockaddr_un api = {AF_UNIX, PORTER_API_SOCKET};
    while (connect(CONTROL, (struct sockaddr *)&api, sizeof api) != 0)
        usleep(MILLISECOND);
}

/* Takes a load only when the last has been delivered. False if either end has closed. */
static bool carry(int from, Buffer *load, int to)
{
    if (buffer_length(load) == 0) {
        ssize_t count = recv(from, buffer_reserve(load, LOAD), LOAD, MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        buffer_commit(load, (size_t)count);
    }
    ssize_t count = send(to, buffer_data(load), buffer_length(load), MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_consume(load, (size_t)MAX(count, 0));
    return count >= 0 || errno == EAGAIN;
}

/* A descriptor that is watched for nothing would still report its end, again and again. */
static struct pollfd watch(int fd, const Buffer *outgoing, const Buffer *incoming)
{
    int events =
        (buffer_length(outgoing) > 0 ? POLLOUT : 0) | (buffer_length(incoming) > 0 ? 0 : POLLIN);
    return (struct pollfd){events ? fd : -1, (short)events, 0};
}

/* A line that closes at any other time than a reset may have lost bytes, so it stays closed. */
static bool take_turn(Porter *porter)
{
    bool is_joined = porter->guest >= 0;
    struct pollfd watched[] = {
        {OWNER, POLLIN, 0},
        {is_joined ? -1 : porter->listener, POLLIN, 0},
        watch(is_joined ? HOST : -1, &porter->to_host, &porter->to_guest),
        watch(porter->guest, &porter->to_guest, &porter->to_host),
    };
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), -1)) < 0)
        return false;
    if (watched[0].revents) {
        char byte;
        fd_close(&porter->guest);
        return read(OWNER, &byte, 1) == 1 && write(OWNER, &byte, 1) == 1;
    }
    if (!is_joined)
        return (porter->guest = accept4(porter->listener, NULL, NULL, SOCK_CLOEXEC)) >= 0;
    return carry(HOST, &porter->to_guest, porter->guest) &&
           carry(porter->guest, &porter->to_host, HOST);
}

static void serve(int listener)
{
    Error ignored;
    close_all_but((int[]){listener, CONTROL, HOST, OWNER}, 4);
    if (!privileges_keep(0, &ignored))
        return;
    connect_to_api();
    Porter porter = {listener, .guest = -1};
    while (take_turn(&porter))
        continue;
}

/* Firecracker passes on a guest's connection to the socket named after the port. */
bool porter_start(Error *error)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path, sizeof name.sun_path, PORTER_VSOCK "_%d", BOOT_VSOCK_PORT);
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(listener, (struct sockaddr *)&name, sizeof name) != 0 || listen(listener, 1) != 0)
        return fail_errno(error, "cannot listen for the guest's agent");
    pid_t porter = fork();
    if (porter == 0) {
        serve(listener);
        _exit(EXIT_SUCCESS);
    }
    close(CONTROL);
    close(HOST);
    close(OWNER);
    return porter > 0 || fail_errno(error, "cannot start the porter");
}

bool porter_reset(Control *control, Error *error)
{
    Control line = {.socket = control->porter};
    bool answered =
        control_send(&line, VIEW("!"), -1, PATIENCE, error) && control_hear(&line, error);
    buffer_free(&line.heard);
    return answered;
}
