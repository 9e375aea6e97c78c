#include "vmm/image/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/permits.h"
#include "base/privileges.h"
#include "vmm/mounts.h"

/* Nothing is mapped to be run, so the C library cannot be led to load a module from the archive. */
static const CallPermit CALLS[] = {
    {.names = "read write lseek fcntl ftruncate openat openat2 getdents64 fstat newfstatat statx "
              "faccessat faccessat2 mkdirat mknodat symlinkat linkat unlinkat renameat renameat2 "
              "fchownat fchmodat utimensat"},
    {0},
};

/* A new mount namespace takes the current folder along, but no descriptor. */
static bool seal(int *folder)
{
    if (fchdir(*folder) != 0 || unshare(CLONE_NEWNS) != 0)
        return false;
    fd_close(folder);
    *folder = mount_copy(AT_FDCWD, MOUNT_SEALED);
    return *folder >= 0;
}

/* A compressed stream says itself how much memory it wants. */
static bool limit_memory(void)
{
#ifdef WEIR_SANITIZE
    return true;
#else
    struct rlimit limit = {0};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, 2 * GIB);
    return setrlimit(RLIMIT_DATA, &limit) == 0;
#endif
}

bool confine_unpacker(int folder, int *source, Error *error)
{
    struct stat status;
    if (fstat(*source, &status) != 0 || (geteuid() != 0 && unshare(CLONE_NEWUSER) != 0) ||
        (S_ISDIR(status.st_mode) && !seal(source)) || fchdir(folder) != 0 || chroot(".") != 0 ||
        !limit_memory())
        return fail_errno(error, "cannot confine the unpacker");
    uint64_t for_files =
        CAPABILITY(CHOWN) | CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER) | CAPABILITY(FSETID);
    return privileges_keep(for_files, error) && permit_only_calls(CALL_LISTS(CALLS), error);
}
