#include "vmm/guest/tripwire.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/gauges.h"
#include "vmm/guest/testimony.h"

#if defined(__x86_64__)
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

/* Since Linux 6.6: the caller hands its processor straight to the agent, and gets it back. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
enum { WAKE_ON_SAME_PROCESSOR = 1 };

/* Since Linux 7.4. Without it, a signal that is quicker than the agent can fail the call. */
enum { RESTART_UNTIL_HEARD = 1 << 6 };

enum { PAGE = 4096 };

typedef struct Tripwire {
    int listener;
    uint32_t command;
} Tripwire;

typedef struct Attempt {
    pid_t thread;
    Resident process;
    uint32_t command;
    Buffer argv;
} Attempt;

typedef struct seccomp_notif Call;

/* The filter cannot see an address, but its length tells most Unix sockets' from the rest. */
static int install(unsigned flags)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 0, 8),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 7, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 6, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_connect, 0, 4),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sizeof(struct sockaddr_in), 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sizeof(struct sockaddr_in6), 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, sizeof(struct sockaddr_storage), 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
    };
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                        &(struct sock_fprog){COUNT(steps), steps});
}

/* Once the agent has heard of a call, no signal interrupts it. */
int tripwire_lay(void)
{
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV |
                     SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    int listener = install(flags | RESTART_UNTIL_HEARD);
    if (listener < 0 && errno == EINVAL)
        listener = install(flags);
    ioctl(listener, SET_LISTENER_FLAGS, (unsigned long)WAKE_ON_SAME_PROCESSOR);
    return listener;
}

void tripwires_add(Tripwires *tripwires, uint32_t command, int listener)
{
    if (listener < 0)
        testify_unwatched(tripwires->reports, command);
    else
        *APPEND(tripwires->wires, tripwires->count) = (Tripwire){listener, command};
}

/* Stops short where the caller's memory does. */
static View peek(const Call *call, uint64_t address, void *room, size_t size)
{
    struct iovec there = {(void *)(uintptr_t)address, size};
    ssize_t count =
        process_vm_readv((pid_t)call->pid, &(struct iovec){room, size}, 1, &there, 1, 0);
    return (View){room, (size_t)MAX(count, 0)};
}

/* With its NUL, unless that cannot be read or `out` is over its limit first. */
static bool peek_string(const Call *call, uint64_t address, Buffer *out)
{
    while (buffer_length(out) <= AGENT_ARGV_LIMIT) {
        View piece = peek(call, address, buffer_reserve(out, PAGE), PAGE - address % PAGE);
        const char *end = memchr(piece.data, '\0', piece.length);
        buffer_commit(out, end ? (size_t)(end - piece.data) + 1 : piece.length);
        if (end || piece.length == 0)
            return end != NULL;
        address += piece.length;
    }
    return false;
}

static void peek_argv(const Call *call, Buffer *out)
{
    uint64_t list = call->data.args[call->data.nr == SYS_execveat ? 2 : 1], item;
    while (peek(call, list, &item, sizeof item).length == sizeof item && item &&
           peek_string(call, item, out))
        list += sizeof item;
}

static bool find_process(const Call *call, Resident *process)
{
    pid_t thread = (pid_t)call->pid;
    if (tgkill(thread, thread, 0) == 0)
        return census_read_one(thread, process);
    AUTO_CLOSE int status = census_open(thread, "status");
    return census_read_one((pid_t)gauge_counter(status, "Tgid:"), process);
}

/* All that can be known of an exec that a debugger is tracing. */
static bool names_a_program(const Call *call)
{
    bool has_folder = call->data.nr == SYS_execveat;
    int folder = has_folder ? (int)call->data.args[0] : AT_FDCWD;
    AUTO_BUFFER Buffer given = {0};
    if (!peek_string(call, call->data.args[has_folder], &given))
        return false;
    const char *name = buffer_string(&given);
    AUTO_FREE char *path = *name == '/'         ? string_format("/proc/%u/root%s", call->pid, name)
                           : folder == AT_FDCWD ? string_format("/proc/%u/cwd/%s", call->pid, name)
                                                : string_format("/proc/%u/fd/%d%s%s", call->pid,
                                                                folder, *name ? "/" : "", name);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

static void testify(Tripwires *tripwires, const Attempt *attempt)
{
    testify_process(tripwires->reports, attempt->command,
                    lineage_add(&tripwires->lineage, &attempt->process),
                    buffer_view(&attempt->argv));
}

/* The caller stops in its new program, or else as soon as the call has failed. */
static void hear_exec(Tripwires *tripwires, uint32_t command, const Call *call)
{
    Attempt attempt = {.thread = (pid_t)call->pid, .command = command};
    if (!find_process(call, &attempt.process))
        return;
    peek_argv(call, &attempt.argv);
    if (ptrace(PTRACE_SEIZE, attempt.thread, 0L, (long)PTRACE_O_TRACEEXEC) == 0) {
        ptrace(PTRACE_INTERRUPT, attempt.thread, 0L, 0L);
        *APPEND(tripwires->attempts, tripwires->attempt_count) = attempt;
        return;
    }
    if (names_a_program(call))
        testify(tripwires, &attempt);
    buffer_free(&attempt.argv);
}

void tripwires_notice(Tripwires *tripwires, pid_t pid, int status)
{
    int event = WIFSTOPPED(status) ? status >> 16 : 0;
    unsigned long thread = (unsigned long)pid; /* An exec gives a thread its process's id. */
    if (event == PTRACE_EVENT_EXEC)
        ptrace(PTRACE_GETEVENTMSG, pid, 0L, &thread);
    for (size_t i = tripwires->attempt_count; i-- > 0;) {
        Attempt *attempt = &tripwires->attempts[i];
        if (attempt->thread != (pid_t)thread)
            continue;
        if (event == PTRACE_EVENT_EXEC)
            testify(tripwires, attempt);
        buffer_free(&attempt->argv);
        *attempt = tripwires->attempts[--tripwires->attempt_count];
        break;
    }
    if (WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, pid, 0L, event ? 0L : (long)WSTOPSIG(status));
}

/* The socket's own, which it is given if it has none yet; or 0. */
static uint16_t claim_port(int socket)
{
    struct sockaddr_in6 own = {0}; /* IPv4's has its family and port in the same places */
    socklen_t length = sizeof own;
    if (getsockname(socket, (struct sockaddr *)&own, &length) == 0 && own.sin6_port == 0 &&
        bind(socket, (struct sockaddr *)&own, length) == 0)
        getsockname(socket, (struct sockaddr *)&own, &length);
    return ntohs(own.sin6_port);
}

/* Some programs call connect again, to ask how the first call is doing. */
static bool is_under_way(int socket)
{
    struct sockaddr_in peer;
    struct pollfd state = {.fd = socket, .events = POLLOUT};
    return poll(&state, 1, 0) == 0 ||
           getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0;
}

static void hear_connect(Tripwires *tripwires, uint32_t command, const Call *call)
{
    struct sockaddr_in6 room;
    Flow flow = {0};
    Resident process;
    size_t length = MIN((socklen_t)call->data.args[2], sizeof room);
    if (!flow_aim(&flow, peek(call, call->data.args[1], &room, length)) ||
        !find_process(call, &process))
        return;
    AUTO_CLOSE int handle = pidfd_open(process.pid, 0);
    AUTO_CLOSE int socket = pidfd_getfd(handle, (int)call->data.args[0], 0);
    int protocol = 0;
    getsockopt(socket, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
    if (protocol != IPPROTO_UDP && (protocol != IPPROTO_TCP || is_under_way(socket)))
        return;
    flow.protocol = (uint32_t)protocol;
    flow.source_port = claim_port(socket);
    if (flow.source_port)
        testify_owner(tripwires->reports, command, lineage_find(&tripwires->lineage, &process),
                      flow);
}

static void serve(Tripwires *tripwires, const Tripwire *wire)
{
    Call call = {0};
    if (ioctl(wire->listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    (call.data.nr == SYS_connect ? hear_connect : hear_exec)(tripwires, wire->command, &call);
    ioctl(wire->listener, SECCOMP_IOCTL_NOTIF_SEND,
          &(struct seccomp_notif_resp){.id = call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE});
}

void tripwires_watch(const Tripwires *tripwires, struct pollfd *watches)
{
    for (size_t i = 0; i < tripwires->count; i++)
        watches[i] = (struct pollfd){.fd = tripwires->wires[i].listener, .events = POLLIN};
}

void tripwires_serve(Tripwires *tripwires, const struct pollfd *watches)
{
    for (size_t i = tripwires->count; i-- > 0;) {
        Tripwire *wire = &tripwires->wires[i];
        if (watches[i].revents & POLLIN) {
            serve(tripwires, wire);
        } else if (watches[i].revents & POLLHUP) {
            close(wire->listener);
            *wire = tripwires->wires[--tripwires->count];
        }
    }
}

void tripwires_disown(Tripwires *tripwires)
{
    for (size_t i = 0; i < tripwires->count; i++)
        tripwires->wires[i].command = 0;
    for (size_t i = 0; i < tripwires->attempt_count; i++)
        tripwires->attempts[i].command = 0;
    lineage_retell(&tripwires->lineage, tripwires->reports);
}
