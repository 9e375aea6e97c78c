#include "cli/systemd.h"

#include <stddef.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "cli/subcommand.h"

#define ADDRESS_VARIABLE "NOTIFY_SOCKET"

static bool send_to(View name, View message, Error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (name.length > sizeof address.sun_path)
        return fail(error, "$" ADDRESS_VARIABLE " is too long for a socket's address");
    memcpy(address.sun_path, name.data, name.length);
    if (address.sun_path[0] == '@') /* an abstract name */
        address.sun_path[0] = '\0';
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name.length);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (fd >= 0 && sendto(fd, message.data, message.length, 0, (struct sockaddr *)&address,
                              length) >= 0) ||
           fail_errno(error, "cannot tell systemd that the service is ready");
}

void systemd_notify_ready(void)
{
    View name = view_of(getenv(ADDRESS_VARIABLE));
    Error error;
    if (name.length > 0 && !send_to(name, VIEW("READY=1"), &error))
        say(error.message);
    unsetenv(ADDRESS_VARIABLE);
}
