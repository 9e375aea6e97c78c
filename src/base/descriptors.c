#include "base/descriptors.h"

#include <sys/resource.h>
#include <sys/socket.h>

bool socket_pair(int *ours, int *theirs, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "cannot make a socket pair");
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

void descriptors_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}
