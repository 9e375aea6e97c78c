#include "vmm/jail/init.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/network_files.h"
#include "vmm/handover.h"
#include "vmm/jail/filter.h"

enum { FIRST_FD = 3 };

static bool enter_namespaces(const JailBuild *build, const JailNamespaces *namespaces, Error *error)
{
    if ((build->privileged && setgroups(0, NULL) != 0) ||
        (namespaces->network >= 0 && setns(namespaces->network, CLONE_NEWNET) != 0) ||
        setns(namespaces->user, CLONE_NEWUSER) != 0 || setresgid(0, 0, 0) != 0 ||
        setresuid(0, 0, 0) != 0 || unshare(CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP) != 0 ||
        sethostname(GUEST_HOST_NAME, strlen(GUEST_HOST_NAME)) != 0 || setdomainname("", 0) != 0 ||
        setsid() < 0)
        return fail_errno(error, "cannot enter the sandbox's namespaces");
    /* In a namespace of its own making, a guest could shed the mounts that protect files. */
    return build->spec->nests ||
           file_write("/proc/sys/user/max_user_namespaces", VIEW("0"), 0, error);
}

static bool lower_limit(int resource, uint64_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, value);
    return setrlimit(resource, &limit) == 0;
}

static bool set_limits(const JailBuild *build, Error *error)
{
    /*
     * The kernel counts processes by user namespace, so this holds without a control group. With
     * one, it would only keep that from counting refusals. A core size of 1 is the kernel's sign
     * not to start the host's crash handler, which 0 does not prevent.
     */
    return ((build->has_cgroup || lower_limit(RLIMIT_NPROC, build->spec->processes)) &&
            lower_limit(RLIMIT_CORE, 1)) ||
           fail_errno(error, "cannot set the sandbox's limits");
}

static bool confine(const JailBuild *build, Error *error)
{
    JailFilter filter = {.one_owner = !build->privileged, .nests = build->spec->nests};
    for (size_t i = 0; i < build->protections->share_count; i++)
        filter.no_setuid_files |= build->protections->shares[i].mode == SHARE_WRITABLE;
    if (!set_limits(build, error) || !jail_filter_install(filter, error))
        return false;
    /* Landlock, too, forbids mounting. */
    return filter.nests || (jail_filter_capabilities(build->spec->has_no_capabilities, error) &&
                            jail_filter_sockets(error));
}

/* A change of ids clears the death signal, so it is set last, and then the warden must answer. */
static bool meet_warden(int warden, Error *error)
{
    char byte = 0;
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || write(warden, &byte, 1) != 1 ||
        read(warden, &byte, 1) != 1)
        return fail(error, "the sandbox's warden has gone");
    return true;
}

static bool arrange_descriptors(const JailSpec *spec, int warden, Error *error)
{
    /* Everything first moves above the numbers that are to be filled. */
    size_t count = FIRST_FD + spec->fd_count;
    AUTO_FREE int *moved = allocate(count + 1, sizeof *moved);
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (size_t i = 0; i <= count; i++) {
        int fd = i == count          ? warden
                 : i >= FIRST_FD     ? spec->fds[i - FIRST_FD]
                 : i && spec->output ? spec->output
                                     : nothing;
        moved[i] = fcntl(fd, F_DUPFD_CLOEXEC, (int)count);
    }
    for (size_t i = 0; i < count; i++)
        if (moved[count] < 0 || dup2(moved[i], (int)i) < 0)
            return fail_errno(error, "cannot pass descriptors to the sandbox");
    for (size_t i = 0; i < count; i++)
        moved[i] = (int)i;
    close_all_but(moved, count + 1);
    return true;
}

static void restore_signals(void)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

void jail_init(const JailBuild *build, const JailNamespaces *namespaces, int warden, Error *error)
{
    if (jail_build_root(build, error) && enter_namespaces(build, namespaces, error) &&
        confine(build, error) && meet_warden(warden, error) &&
        arrange_descriptors(build->spec, warden, error)) {
        restore_signals();
        build->spec->execute(build->spec->arguments, error);
    }
}
