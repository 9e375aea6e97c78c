#include "proxy/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "unit.h"

/* A socket such as the supervisor passes, and a listener of the test's own to point it at. */
static int passed;
static struct sockaddr_in target;

static long open_a_file(void)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static long run_a_program(void)
{
    static char name[] = "true";
    return execve("/bin/true", (char *[]){name, NULL}, (char *[]){NULL});
}

static long start_a_process(void)
{
    return syscall(SYS_clone, SIGCHLD, NULL, NULL, NULL, NULL);
}

static long signal_the_parent(void)
{
    return kill(getppid(), 0);
}

static long trace_the_parent(void)
{
    return ptrace(PTRACE_SEIZE, getppid(), NULL, NULL);
}

static long read_the_parent(void)
{
    struct iovec place = {&target, sizeof target};
    return process_vm_readv(getppid(), &place, 1, &place, 1, 0);
}

static long make_a_ring(void)
{
    return syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
}

static long map_code(void)
{
    return (long)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static long make_a_socket(void)
{
    return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

static long connect_it(void)
{
    return connect(passed, (struct sockaddr *)&target, sizeof target);
}

static long disconnect_it(void)
{
    return connect(passed, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
}

static long bind_it(void)
{
    struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = target.sin_addr};
    return bind(passed, (struct sockaddr *)&any_port, sizeof any_port);
}

static long connect_by_sendto(void)
{
    return sendto(passed, "x", 1, MSG_FASTOPEN, (struct sockaddr *)&target, sizeof target);
}

static long connect_by_sendmsg(void)
{
    struct msghdr message = {.msg_name = &target, .msg_namelen = sizeof target};
    return sendmsg(passed, &message, MSG_FASTOPEN);
}

static long connect_by_sendmmsg(void)
{
    struct mmsghdr message = {.msg_hdr = {.msg_name = &target, .msg_namelen = sizeof target}};
    return sendmmsg(passed, &message, 1, MSG_FASTOPEN);
}

static long set_its_route(void)
{
    return setsockopt(passed, IPPROTO_IP, IP_OPTIONS, "\1\1\1\1", 4);
}

static long connect_by_option(void)
{
    return setsockopt(passed, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){1}, sizeof(int));
}

static long listen_on_it(void)
{
    return listen(passed, 1);
}

/* The kernel takes the flags as an int, so the filter must too. */
static long connect_with_high_bits(void)
{
    return syscall(SYS_sendto, passed, "x", 1, MSG_FASTOPEN | 1L << 32, &target, sizeof target);
}

// clang-format off
static long (*const FORBIDDEN[])(void) = {
    open_a_file, run_a_program, start_a_process, map_code, make_a_ring,
    signal_the_parent, trace_the_parent, read_the_parent,
    make_a_socket, connect_it, disconnect_it, bind_it, listen_on_it, set_its_route,
    connect_by_sendto, connect_by_sendmsg, connect_by_sendmmsg, connect_by_option,
    connect_with_high_bits,
};
// clang-format on

/* Returns the error number that `attempt` meets in a child, 0, or a negative signal. */
static int outcome_of(long (*attempt)(void), bool confined)
{
    pid_t child = fork();
    if (child == 0) {
        Error error;
        passed = (int)make_a_socket();
        if (confined && !confine_sidecar(&error))
            _exit(UINT8_MAX);
        _exit(attempt() == -1 ? errno : 0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

static int listen_at_target(void)
{
    int listener = (int)make_a_socket();
    socklen_t length = sizeof target;
    target = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ck_assert(bind(listener, (struct sockaddr *)&target, length) == 0 && listen(listener, 1) == 0 &&
              getsockname(listener, (struct sockaddr *)&target, &length) == 0);
    return listener;
}

static bool was_reached(int listener)
{
    return poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) > 0;
}

TEST_ROWS(the_confined_process_cannot_do_what_a_free_one_can, COUNT(FORBIDDEN))
{
    AUTO_CLOSE int listener = listen_at_target();
    ck_assert_int_eq(outcome_of(FORBIDDEN[row], true), EPERM);
    ck_assert(!was_reached(listener));
    ck_assert_int_eq(outcome_of(FORBIDDEN[row], false), 0);
}

static long send_to_an_address(void)
{
    struct msghdr message = {.msg_name = &target, .msg_namelen = sizeof target};
    sendmsg(passed, &message, MSG_NOSIGNAL);
    return sendto(passed, "x", 1, MSG_NOSIGNAL, (struct sockaddr *)&target, sizeof target);
}

/* The filter lets these through, for DNS, and relies on this. */
TEST(a_stream_ignores_the_address_of_a_plain_send)
{
    AUTO_CLOSE int listener = listen_at_target();
    ck_assert_int_eq(outcome_of(send_to_an_address, true), EPIPE);
    ck_assert(!was_reached(listener));
    ck_assert_int_eq(outcome_of(connect_by_sendto, false), 0);
    ck_assert(was_reached(listener));
}

#ifdef __x86_64__
/* Its number is that of `getpid` there, and of `writev` here. */
static long call_as_i386(void)
{
    long result = 20;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    return result;
}

static long call_as_x32(void)
{
    return syscall(__X32_SYSCALL_BIT | SYS_getpid);
}

/* Most kernels are built without x32. */
TEST_ROWS(a_call_of_another_abi_kills, 2)
{
    long (*attempt)(void) = row ? call_as_x32 : call_as_i386;
    int when_free = outcome_of(attempt, false);
    ck_assert(when_free == 0 || when_free == ENOSYS);
    ck_assert_int_eq(outcome_of(attempt, true), -SIGSYS);
}
#endif

static int pair[2];

static long use_its_descriptors(void)
{
    char byte;
    return send(pair[0], "x", 1, MSG_NOSIGNAL) == 1 ? recv(pair[1], &byte, 1, 0) : -1;
}

TEST(the_confined_process_can_use_what_it_was_given)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    ck_assert_int_eq(outcome_of(use_its_descriptors, true), 0);
}
