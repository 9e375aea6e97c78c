#include "vmm/gvisor/courier.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/wire.h"

#define ENDPOINT "/monitoring.sock"
#define HANDSHAKE "\x08\x01" /* version 1 */
#define LONGEST_MESSAGE (256 * KIB)

/* The agent's own calls are told of too, so they must not have to wait for it to read. */
#define BACKLOG_LIMIT (8 * MIB)

#define POINT(name) "{\"name\":\"" name "\",\"context_fields\":[\"group_id\"]}"

/* clang-format off */
#define SESSION \
    "{\"trace_session\":{\"name\":\"Default\",\"points\":[" \
    POINT("sentry/clone") "," POINT("sentry/execve") "," POINT("syscall/connect/exit") "," \
    POINT("syscall/sysno/%d/exit") "," POINT("syscall/sysno/%d/exit") "]," \
    "\"sinks\":[{\"name\":\"remote\",\"config\":{\"endpoint\":\"" ENDPOINT "\",\"retries\":200}}]}}"
/* clang-format on */

static bool take_message(int runsc, Buffer *backlog)
{
    size_t mark = wire_begin(backlog, 0);
    ssize_t count = recv(runsc, buffer_reserve(backlog, LONGEST_MESSAGE), LONGEST_MESSAGE, 0);
    buffer_commit(backlog, (size_t)MAX(count, 0));
    wire_end(backlog, mark);
    return count > 0;
}

static bool deliver(int agent, Buffer *backlog)
{
    ssize_t count =
        send(agent, buffer_data(backlog), buffer_length(backlog), MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_consume(backlog, (size_t)MAX(count, 0));
    return count >= 0 || errno == EAGAIN;
}

static void carry(int listener, int agent)
{
    char greeting[KIB];
    AUTO_CLOSE int runsc = accept(listener, NULL, NULL);
    if (runsc < 0 || recv(runsc, greeting, sizeof greeting, 0) <= 0 ||
        !fd_write_all(runsc, VIEW(HANDSHAKE)))
        return;
    AUTO_BUFFER Buffer backlog = {0};
    for (bool is_open = true; is_open;) {
        struct pollfd ends[] = {
            {.fd = buffer_length(&backlog) < BACKLOG_LIMIT ? runsc : -1, .events = POLLIN},
            {.fd = buffer_length(&backlog) > 0 ? agent : -1, .events = POLLOUT},
        };
        poll(ends, COUNT(ends), -1);
        is_open = (!ends[0].revents || take_message(runsc, &backlog)) && deliver(agent, &backlog);
    }
}

bool gvisor_courier_start(int agent, Error *error)
{
    AUTO_FREE char *session = string_format(SESSION, SYS_execve, SYS_execveat);
    if (!file_write(GVISOR_MONITORING, view_of(session), 0444, error))
        return false;
    struct sockaddr_un endpoint = {AF_UNIX, ENDPOINT};
    AUTO_CLOSE int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    pid_t courier = -1;
    if (listener >= 0 && bind(listener, (struct sockaddr *)&endpoint, sizeof endpoint) == 0 &&
        listen(listener, 1) == 0)
        courier = fork();
    if (courier != 0)
        return courier > 0 || fail_errno(error, "cannot listen to runsc");
    prctl(PR_SET_NAME, "weir-courier");
    if (dup2(listener, STDIN_FILENO) >= 0 && dup2(agent, STDOUT_FILENO) >= 0 &&
        close_range(STDERR_FILENO, ~0U, 0) == 0)
        carry(STDIN_FILENO, STDOUT_FILENO);
    _exit(EXIT_SUCCESS);
}
