#include "proxy/confine.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "base/permits.h"
#include "base/privileges.h"

/*
 * A socket from the supervisor belongs to the host's network, and connect or a send with
 * MSG_FASTOPEN would point it anywhere.
 */
static const CallPermit CALLS[] = {
    {"sendto", {ARGUMENT_LACKS(3, MSG_FASTOPEN)}},
    {.names = "recvfrom epoll_wait epoll_pwait"},
    {"sendmsg", {ARGUMENT_LACKS(2, MSG_FASTOPEN)}},
    {.names = "recvmsg epoll_ctl clock_nanosleep accept4 getsockname shutdown write poll ppoll "
              "getsockopt"},
    {"setsockopt", {ARGUMENT_IS(1, SOL_SOCKET), ARGUMENT_IS(2, SO_LINGER)}},
    {"setsockopt", {ARGUMENT_IS(1, SOL_SOCKET), ARGUMENT_IS(2, SO_RCVBUF)}},
    {"setsockopt", {ARGUMENT_IS(1, SOL_SOCKET), ARGUMENT_IS(2, SO_BUF_LOCK)}},
    {"setsockopt", {ARGUMENT_IS(1, IPPROTO_TCP), ARGUMENT_IS(2, TCP_NOTSENT_LOWAT)}},
    {"ioctl", {ARGUMENT_IS(1, SIOCOUTQNSD)}},
    {0},
};

/* Landlock is a second lock on files, behind seccomp's. */
bool confine_sidecar(Error *error)
{
    return privileges_drop(error) && permit_only_files(NULL, 0, error) &&
           permit_only_calls(CALL_LISTS(CALLS), error);
}
