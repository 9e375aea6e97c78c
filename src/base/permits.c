#include "base/permits.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static const CallPermit CALLS_TO_LIVE[] = {
    {.names = "close"},
    {"mmap mprotect", {ARGUMENT_LACKS(2, PROT_EXEC)}},
    {.names = "brk mremap munmap madvise futex getrandom getpid gettid clock_gettime gettimeofday "
              "rt_sigprocmask rt_sigreturn restart_syscall exit_group"},
#ifdef WEIR_SANITIZE /* for their reports */
    {.names = "sigaltstack pipe2"},
#endif
    {0},
};

const CallPermit CALLS_TO_FORK[] = {
    {"clone", {ARGUMENT_IS(0, CLONE_CHILD_CLEARTID | CLONE_CHILD_SETTID | SIGCHLD)}},
    {.names = "set_robust_list wait4"},
    {0},
};

/* Returns a negative error number, as libseccomp does. */
static int add_calls(scmp_filter_ctx filter, const CallPermit *permit, uint8_t *priority)
{
    int result = 0;
    for (; permit->names; permit++) {
        unsigned count = (permit->conditions[0].op != 0) + (permit->conditions[1].op != 0);
        for (View rest = view_of(permit->names), word; !result && view_next(&rest, ' ', &word);) {
            AUTO_FREE char *name = string_copy(word);
            int call = seccomp_syscall_resolve_name(name);
            result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, count, permit->conditions)
                         ?: seccomp_syscall_priority(filter, call, --*priority);
        }
    }
    return result;
}

bool permit_only_calls(const CallPermit *const *lists, Error *error)
{
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    uint8_t priority = UINT8_MAX;
    int result = 0;
    for (; *lists && result == 0; lists++)
        result = add_calls(filter, *lists, &priority);
    result = result ?: add_calls(filter, CALLS_TO_LIVE, &priority) ?: seccomp_load(filter);
    seccomp_release(filter);
    errno = -result;
    return result == 0 || fail_errno(error, "cannot apply seccomp");
}

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)

static const uint64_t RIGHTS[] = {
    [PERMIT_FILE] = LANDLOCK_ACCESS_FS_READ_FILE,
    [PERMIT_FOLDER] = READING,
    [PERMIT_CHANGE] = READING | LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG |
                      LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR,
    [PERMIT_PRUNE] = LANDLOCK_ACCESS_FS_REMOVE_DIR,
};

static bool add_file(int rules, const FilePermit *permit, Error *error)
{
    AUTO_CLOSE int place = permit->path ? open(permit->path, O_PATH | O_CLOEXEC) : -1;
    struct landlock_path_beneath_attr rule = {RIGHTS[permit->access], place};
    return place < 0 ||
           syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 ||
           fail_errno(error, "cannot apply Landlock to %s", permit->path);
}

bool permit_only_files(const FilePermit *permits, size_t count, Error *error)
{
    struct landlock_ruleset_attr everything = {
        .handled_access_fs = (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1,
    };
    AUTO_CLOSE int rules =
        (int)syscall(SYS_landlock_create_ruleset, &everything, sizeof everything, 0);
    if (rules < 0)
        return errno == ENOSYS || errno == EOPNOTSUPP || fail_errno(error, "cannot apply Landlock");
    for (size_t i = 0; i < count; i++)
        if (!add_file(rules, &permits[i], error))
            return false;
    return syscall(SYS_landlock_restrict_self, rules, 0) == 0 ||
           fail_errno(error, "cannot apply Landlock");
}
