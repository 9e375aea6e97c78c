/*
 * The filter is put together from tables, not by libseccomp, which cannot say "every call newer
 * than this" or "any value but these". A call that no table names is decided by its number alone,
 * so the kernel remembers the answer and does not run the filter for it.
 */
#include "vmm/jail/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define LEGACY(...) __VA_ARGS__,
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define LEGACY(...)
#endif

/* Newer than the kernel headers of Debian 12. */
enum { CALL_FCHMODAT2 = 452, CALL_MSEAL = 462, LANDLOCK_WITH_SOCKETS = 9 };
#define LANDLOCK_RESOLVE_UNIX (1ULL << 16)

#define ALLOW SECCOMP_RET_ALLOW
#define REFUSE(number) (SECCOMP_RET_ERRNO | (number))
#define PRETEND REFUSE(0)

// clang-format off
static const uint32_t FORBIDDEN[] = {
    /* Not confined by any namespace. */
    SYS_add_key, SYS_request_key, SYS_keyctl, SYS_syslog, SYS_open_by_handle_at, SYS_acct,
    SYS_quotactl, SYS_quotactl_fd, SYS_swapon, SYS_swapoff, SYS_reboot,
    /* Code for the kernel to run. */
    SYS_bpf, SYS_perf_event_open, SYS_userfaultfd, SYS_init_module, SYS_finit_module,
    SYS_delete_module, SYS_kexec_load, SYS_kexec_file_load,
    LEGACY(SYS_iopl, SYS_ioperm, SYS_modify_ldt, SYS_uselib)
};

/* Mounts are what protects the workspace. */
static const uint32_t MOUNTING[] = {
    SYS_mount, SYS_umount2, SYS_pivot_root, SYS_open_tree, SYS_move_mount, SYS_fsopen, SYS_fsconfig,
    SYS_fsmount, SYS_fspick, SYS_mount_setattr, SYS_setns,
};

/* A filter cannot see what these are asked to do. Programs take them as absent, and do without. */
static const uint32_t ABSENT[] = {
    SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_openat2,
};

static const uint32_t FAMILIES[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK, AF_PACKET};
static const uint32_t TYPING_REQUESTS[] = {TIOCSTI, TIOCLINUX, TIOCSETD};
static const uint32_t CHOWNS[] = {LEGACY(SYS_chown, SYS_lchown) SYS_fchown, SYS_fchownat};

/* dpkg gives up on a package if its chmod fails. */
static const struct {
    uint32_t call, argument, verdict;
} MODE_SETTERS[] = {
    LEGACY({SYS_chmod, 1, PRETEND}, {SYS_open, 2, REFUSE(EPERM)}, {SYS_creat, 1, REFUSE(EPERM)},
           {SYS_mknod, 1, REFUSE(EPERM)})
    {SYS_fchmod, 1, PRETEND}, {SYS_fchmodat, 2, PRETEND}, {CALL_FCHMODAT2, 2, PRETEND},
    {SYS_openat, 3, REFUSE(EPERM)}, {SYS_mknodat, 2, REFUSE(EPERM)},
};

static const int CAPABILITIES[] = {
    CAP_CHOWN, CAP_DAC_OVERRIDE, CAP_FOWNER, CAP_FSETID, CAP_KILL, CAP_SETGID, CAP_SETUID,
    CAP_SETPCAP, CAP_NET_BIND_SERVICE, CAP_NET_ADMIN, CAP_NET_RAW, CAP_SYS_CHROOT, CAP_SYS_PTRACE,
    CAP_AUDIT_WRITE,
};
// clang-format on

typedef struct {
    struct sock_filter steps[256];
    unsigned short count;
} Program;

static void add(Program *program, uint16_t code, uint32_t operand, size_t if_true, size_t if_false)
{
    program->steps[program->count++] =
        (struct sock_filter){code, (uint8_t)if_true, (uint8_t)if_false, operand};
}

static void load(Program *program, size_t offset)
{
    add(program, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset, 0, 0);
}

static void answer(Program *program, uint32_t verdict)
{
    add(program, BPF_RET | BPF_K, verdict, 0, 0);
}

/* Passed by a word that is equal to (BPF_JEQ), above or shares a bit with any of the values. */
typedef struct {
    uint16_t comparison;
    const uint32_t *values;
    size_t count;
} Test;

#define ONE_OF(values) ((Test){BPF_JEQ, (values), COUNT(values)})
#define ABOVE(value) ((Test){BPF_JGT, (uint32_t[]){(value)}, 1})
#define ANY_BIT(bits) ((Test){BPF_JSET, (uint32_t[]){(bits)}, 1})

/* Answers if the loaded word passes the test, and otherwise goes on. */
static void answer_if(Program *program, Test test, uint32_t verdict)
{
    for (size_t i = 0; i < test.count; i++)
        add(program, BPF_JMP | test.comparison | BPF_K, test.values[i], test.count - 1 - i,
            i == test.count - 1);
    answer(program, verdict);
}

/* Decides a call by the low half of one argument, which is all that the kernel reads of an int. */
static void decide(Program *program, uint32_t call, uint32_t argument, Test test, uint32_t verdict,
                   uint32_t otherwise)
{
    add(program, BPF_JMP | BPF_JEQ | BPF_K, call, 0, test.count + 3);
    load(program, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t));
    answer_if(program, test, verdict);
    answer(program, otherwise);
}

bool jail_filter_install(JailFilter filter, Error *error)
{
    Program program = {0};
    load(&program, offsetof(struct seccomp_data, arch));
    add(&program, BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0);
    answer(&program, SECCOMP_RET_KILL_PROCESS);

    load(&program, offsetof(struct seccomp_data, nr));
    decide(&program, SYS_ioctl, 1, ONE_OF(TYPING_REQUESTS), REFUSE(EPERM), ALLOW);
    for (size_t i = 0; filter.no_setuid_files && i < COUNT(MODE_SETTERS); i++)
        decide(&program, MODE_SETTERS[i].call, MODE_SETTERS[i].argument, ANY_BIT(S_ISUID | S_ISGID),
               MODE_SETTERS[i].verdict, ALLOW);
    decide(&program, SYS_socket, 0, ONE_OF(FAMILIES), ALLOW, REFUSE(EAFNOSUPPORT));
    decide(&program, SYS_socketpair, 0, ONE_OF(FAMILIES), ALLOW, REFUSE(EAFNOSUPPORT));
    if (filter.one_owner)
        answer_if(&program, ONE_OF(CHOWNS), PRETEND);
    answer_if(&program, ONE_OF(FORBIDDEN), REFUSE(EPERM));
    if (!filter.nests)
        answer_if(&program, ONE_OF(MOUNTING), REFUSE(EPERM));
    answer_if(&program, ONE_OF(ABSENT), REFUSE(ENOSYS));
    /* Nobody has read the later calls with this filter in mind. That takes in x32's, too. */
    answer_if(&program, ABOVE(CALL_MSEAL), REFUSE(ENOSYS));
    answer(&program, ALLOW);

    struct sock_fprog whole = {program.count, program.steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &whole) != 0)
        return fail_errno(error, "cannot install the system call filter");
    return true;
}

bool jail_filter_sockets(Error *error)
{
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) <
        LANDLOCK_WITH_SOCKETS)
        return true;
    /* Any ruleset forbids moving files between folders, unless it says otherwise. */
    struct landlock_ruleset_attr handled = {.handled_access_fs =
                                                LANDLOCK_RESOLVE_UNIX | LANDLOCK_ACCESS_FS_REFER};
    AUTO_CLOSE int root = open("/", O_PATH | O_CLOEXEC);
    struct landlock_path_beneath_attr moving = {LANDLOCK_ACCESS_FS_REFER, root};
    AUTO_CLOSE int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    if (rules < 0 ||
        syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &moving, 0) != 0 ||
        syscall(SYS_landlock_restrict_self, rules, 0) != 0)
        return fail_errno(error, "cannot shut out the host's sockets with Landlock");
    return true;
}

bool jail_filter_capabilities(bool keeps_none, Error *error)
{
    uint64_t kept = 0;
    for (size_t i = 0; !keeps_none && i < COUNT(CAPABILITIES); i++)
        kept |= 1ULL << CAPABILITIES[i];
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++)
        if (!(kept >> capability & 1) && prctl(PR_CAPBSET_DROP, capability) != 0)
            return fail_errno(error, "cannot drop capabilities");
    return true;
}
