#include "vmm/jail/warden_confine.h"

#include <fcntl.h>
#include <libgen.h>
#include <linux/capability.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "base/permits.h"
#include "base/privileges.h"
#include "vmm/jail/ids.h"

static const CallPermit CALLS_TO_WATCH[] = {
    {.names = "poll ppoll read write openat pidfd_open wait4 rmdir unlinkat"},
    {0},
};

static const CallPermit CALLS_TO_TRACE[] = {
    {.names = "getdents64 fstat newfstatat fstatfs fcntl pipe2 close_range getppid"},
    {.names = "ptrace kill tkill pidfd_send_signal"},
    {"ioctl", {ARGUMENT_IS(1, NS_GET_PARENT)}},
    {"prctl", {ARGUMENT_IS(0, PR_SET_PDEATHSIG)}},
    {0},
};

static const CallPermit CALLS_TO_GUARD[] = {
    {.names = "openat2 statx fcntl flock pread64 fchdir mount open_tree mount_setattr move_mount"},
    {"setns", {ARGUMENT_IS(1, CLONE_NEWNS)}},
    {0},
};

/* Removing a group takes a right over the folder that it is in, where its neighbours are too. */
static bool permit_only_cgroups(const Cgroup *cgroup, Error *error)
{
    Cgroup copy = *cgroup;
    FilePermit permits[2 * CGROUP_KINDS];
    size_t count = 0;
    for (CgroupKind kind = 0; kind < CGROUP_KINDS; kind++) {
        if (!cgroup->groups[kind].exists)
            continue;
        permits[count++] = (FilePermit){cgroup->groups[kind].folder, PERMIT_CHANGE};
        permits[count++] = (FilePermit){dirname(copy.groups[kind].folder), PERMIT_PRUNE};
    }
    return permit_only_files(permits, count, error);
}

/*
 * In an idmapped share, no capability opens a folder of another group. So root's warden looks for
 * protected files as the jail's root, and finds all that the guest can.
 */
static bool drop_privileges(uint64_t capabilities, bool guards_files, Error *error)
{
    if (!privileges_drop_but(capabilities | CAPABILITY(SETUID) | CAPABILITY(SETGID), error))
        return false;
    if (guards_files) { /* An ordinary user has no such id, and keeps their own. */
        setfsgid(JAIL_FIRST_ID);
        setfsuid(JAIL_FIRST_ID);
    }
    return privileges_keep(capabilities, error);
}

bool jail_warden_confine(WardenDuties duties, Error *error)
{
    bool traces = !cgroup_has_freezer(duties.cgroup);
    uint64_t capabilities = CAPABILITY(KILL) | CAPABILITY(DAC_OVERRIDE);
    const CallPermit to_end[] = {{"kill", {ARGUMENT_IS(0, (uint32_t)duties.init)}}, {0}};
    const CallPermit *lists[6] = {CALLS_TO_WATCH, to_end}, **more = lists + 2;
    if (traces) {
        capabilities |= CAPABILITY(SYS_PTRACE);
        *more++ = CALLS_TO_TRACE;
    }
    if (duties.guards_files) {
        capabilities |= CAPABILITY(SYS_ADMIN) | CAPABILITY(SYS_CHROOT) | CAPABILITY(FOWNER);
        *more++ = CALLS_TO_GUARD;
    }
    /* Each of these duties takes a child, and something that Landlock always forbids. */
    bool has_more = traces || duties.guards_files;
    *more = has_more ? CALLS_TO_FORK : NULL;
    return drop_privileges(capabilities, duties.guards_files, error) &&
           (has_more || permit_only_cgroups(duties.cgroup, error)) &&
           permit_only_calls(lists, error);
}
