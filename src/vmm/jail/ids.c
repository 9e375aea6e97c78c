#include "vmm/jail/ids.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

/* A namespace is born with a process. This one shares our memory, which makes it cheap. */
__attribute__((no_sanitize("address"))) static int idle(void *parent)
{
    syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    while (syscall(SYS_getppid) == *(pid_t *)parent)
        syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    return 0;
}

static bool write_map(pid_t child, const char *name, const char *map, Error *error)
{
    AUTO_FREE char *path = string_format("/proc/%d/%s", child, name);
    return file_write(path, view_of(map), 0, error) ||
           fail_while(error, "cannot give the sandbox the ids \"%s\"", map);
}

static bool open_namespace(pid_t child, const char *kind, int *fd, Error *error)
{
    AUTO_FREE char *path = string_format("/proc/%d/ns/%s", child, kind);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "cannot open %s", path);
}

static bool create(const char *users, const char *groups, bool with_network,
                   JailNamespaces *namespaces, Error *error)
{
    static _Alignas(16) char stack[16 * KIB];
    *namespaces = (JailNamespaces){-1, -1};
    pid_t self = getpid();
    int flags = CLONE_VM | CLONE_FILES | CLONE_NEWUSER | (with_network ? CLONE_NEWNET : 0);
    pid_t child = clone(idle, stack + sizeof stack, flags | SIGCHLD, &self);
    if (child < 0)
        return fail_errno(error, "cannot make a user namespace");
    bool made = write_map(child, "uid_map", users, error) &&
                write_map(child, "gid_map", groups, error) &&
                open_namespace(child, "user", &namespaces->user, error) &&
                (!with_network || open_namespace(child, "net", &namespaces->network, error));
    kill(child, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return made;
}

bool jail_ids_create(bool privileged, bool with_network, JailNamespaces *namespaces, Error *error)
{
    AUTO_FREE char *map =
        string_format("0 %d %d", privileged ? JAIL_FIRST_ID : 0, privileged ? JAIL_ID_COUNT : 1);
    return create(map, map, with_network, namespaces, error);
}

int jail_ids_for_owner(uid_t user, gid_t group, Error *error)
{
    AUTO_FREE char *users = string_format("%u %d 1", user, JAIL_FIRST_ID);
    AUTO_FREE char *groups = string_format("%u %d 1", group, JAIL_FIRST_ID);
    JailNamespaces namespaces;
    return create(users, groups, false, &namespaces, error) ? namespaces.user : -1;
}
