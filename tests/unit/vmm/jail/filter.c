#include "vmm/jail/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "unit.h"

#define HIGH_BITS (1L << 32) /* the kernel ignores them in an int, so the filter must too */

/* Each call is malformed, so one that passes the filter does nothing, and fails differently. */
static const struct {
    long call, arguments[4];
    int error;
} CALLS[] = {
    {SYS_socket, {AF_VSOCK, -1}, EAFNOSUPPORT},
    {SYS_socket, {AF_VSOCK | HIGH_BITS, -1}, EAFNOSUPPORT},
    {SYS_socket, {AF_ALG, -1}, EAFNOSUPPORT},
    {SYS_socketpair, {AF_TIPC, -1}, EAFNOSUPPORT},
    {SYS_socket, {AF_UNIX, -1}, EINVAL},
    {SYS_socket, {AF_PACKET, -1}, EINVAL},
    {SYS_ioctl, {-1, TIOCSTI}, EPERM},
    {SYS_ioctl, {-1, TIOCSTI | HIGH_BITS}, EPERM},
    {SYS_ioctl, {-1, TIOCGWINSZ}, EBADF},
    {SYS_io_uring_setup, {0}, ENOSYS},
    {SYS_openat2, {-1}, ENOSYS},
    {SYS_add_key, {0}, EPERM},
    {SYS_keyctl, {-1}, EPERM},
    {SYS_bpf, {-1}, EPERM},
    {SYS_umount2, {0, -1}, EPERM},
    {SYS_setns, {-1}, EPERM},
    {SYS_openat, {-1, 0, O_CREAT, 04755}, EPERM},
    {SYS_openat, {-1, 0, O_CREAT, 01755}, EFAULT},
    {SYS_mknodat, {-1, 0, S_IFREG | 02755}, EPERM},
    {SYS_close, {-1}, EBADF},
    {467, {-1}, ENOSYS}, /* open_tree_attr, which is newer than the filter's tables */
};

static void install(JailFilter filter)
{
    Error error;
    ck_assert_msg(jail_filter_install(filter, &error), "%s", error.message);
}

TEST_ROWS(calls_are_refused_or_let_through, COUNT(CALLS))
{
    install((JailFilter){.no_setuid_files = true, .one_owner = true});
    const long *with = CALLS[row].arguments;
    long result = syscall(CALLS[row].call, with[0], with[1], with[2], with[3], 0L, 0L);
    int error = errno;
    ck_assert_int_eq(result, -1);
    ck_assert_int_eq(error, CALLS[row].error);
}

TEST_ROWS(a_setuid_chmod_does_nothing_where_the_host_would_see_it, 2)
{
    install((JailFilter){.no_setuid_files = row});
    int file = memfd_create("file", MFD_CLOEXEC);
    struct stat status;
    ck_assert(fchmod(file, 0700) == 0 && fchmod(file, 04755) == 0 && fstat(file, &status) == 0);
    ck_assert_int_eq(status.st_mode & 07777, row ? 0700 : 04755);
}
