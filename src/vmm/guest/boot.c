#include "vmm/guest/boot.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/random.h>
#include <net/if.h>
#include <net/route.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#include <linux/vm_sockets.h> /* after the C library's sockets */

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "tap/gateway.h"
#include "vmm/guest/boot_files.h"
#include "vmm/guest/boot_plan.h"

#define LIMITS "/cgroup/sandbox"

static int limits = -1;
static bool line_is_vsock;

static bool load_module(const char *path, Error *error)
{
    AUTO_CLOSE int module = open(path, O_RDONLY | O_CLOEXEC);
    if (module < 0 || syscall(SYS_finit_module, module, "", 0) != 0)
        return fail_errno(error, "cannot load %s", path);
    unlink(path);
    return true;
}

static bool load_modules(Error *error)
{
    glob_t modules;
    if (glob("/" BOOT_MODULES "/*", 0, NULL, &modules) != 0)
        return fail(error, "the initramfs has no drivers");
    bool loaded = true;
    for (size_t i = 0; loaded && i < modules.gl_pathc; i++)
        loaded = load_module(modules.gl_pathv[i], error);
    globfree(&modules);
    return loaded;
}

static bool write_number(const char *path, uint64_t number, Error *error)
{
    AUTO_FREE char *text = string_format("%ju", (uintmax_t)number);
    return file_write(path, view_of(text), 0, error);
}

/* The agent joins, so that all it starts is inside. It exempts itself from being killed. */
static bool apply_limits(uint64_t memory, uint64_t processes, Error *error)
{
    enum { OWN_PROCESSES = 2 };        /* the agent, and one command's keeper */
    enum { MOST_PROCESSES = 1 << 22 }; /* the kernel refuses a higher limit */
    if (!boot_mount("cgroup2", "cgroup2", "/cgroup", 0, NULL, error) ||
        !file_write("/cgroup/cgroup.subtree_control", VIEW("+memory +pids"), 0, error) ||
        !folder_make(LIMITS, 0755, error))
        return false;
    limits = open(LIMITS, O_PATH | O_CLOEXEC);
    return write_number(LIMITS "/memory.max", memory, error) &&
           write_number(LIMITS "/pids.max", MIN(processes + OWN_PROCESSES, MOST_PROCESSES),
                        error) &&
           write_number(LIMITS "/cgroup.procs", 1, error);
}

int boot_limits(void)
{
    return limits;
}

static bool seed_randomness(View seed, Error *error)
{
    struct {
        int bits, size;
        char bytes[BOOT_SEED_SIZE];
    } entropy = {8 * BOOT_SEED_SIZE, BOOT_SEED_SIZE, {0}};
    if (seed.length != BOOT_SEED_SIZE)
        return fail(error, "the host sent no seed");
    memcpy(entropy.bytes, seed.data, seed.length);
    AUTO_CLOSE int pool = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (pool < 0 || ioctl(pool, RNDADDENTROPY, &entropy) != 0 || ioctl(pool, RNDRESEEDCRNG) != 0)
        return fail_errno(error, "cannot seed the random number generator");
    return true;
}

static bool set_clock(uint64_t now, Error *error)
{
    struct timespec time = {(time_t)(now / SECOND), (long)(now % SECOND) * 1000};
    return clock_settime(CLOCK_REALTIME, &time) == 0 || fail_errno(error, "cannot set the clock");
}

bool boot_refresh(View seed, uint64_t now, Error *error)
{
    return set_clock(now, error) && seed_randomness(seed, error);
}

static struct sockaddr ipv4(const char *text)
{
    union {
        struct sockaddr_in in;
        struct sockaddr any;
    } address = {.in = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text)}};
    return address.any;
}

static bool bring_up_network(Error *error)
{
    const struct {
        unsigned long request;
        void *argument;
    } steps[] = {
        {SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}},
        {SIOCSIFMTU, &(struct ifreq){.ifr_name = GUEST_LINK, .ifr_mtu = GATEWAY_MTU}},
        {SIOCSIFADDR, &(struct ifreq){.ifr_name = GUEST_LINK, .ifr_addr = ipv4(GUEST_ADDRESS)}},
        {SIOCSIFNETMASK, &(struct ifreq){.ifr_name = GUEST_LINK, .ifr_addr = ipv4(GUEST_NETMASK)}},
        {SIOCSIFFLAGS, &(struct ifreq){.ifr_name = GUEST_LINK, .ifr_flags = IFF_UP}},
        {SIOCADDRT, &(struct rtentry){.rt_dst = ipv4("0.0.0.0"),
                                      .rt_genmask = ipv4("0.0.0.0"),
                                      .rt_gateway = ipv4(GATEWAY_ADDRESS),
                                      .rt_flags = RTF_UP | RTF_GATEWAY}},
    };
    /* Otherwise every log would start with refused router solicitations. */
    if (!write_number("/proc/sys/net/ipv6/conf/" GUEST_LINK "/disable_ipv6", 1, error) ||
        !file_write(GUEST_LINGERING_SETTING, VIEW(GUEST_MOST_LINGERING), 0, error))
        return false;
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    for (size_t i = 0; i < COUNT(steps); i++)
        if (ioctl(control, steps[i].request, steps[i].argument) != 0)
            return fail_errno(error, "cannot set up the network (step %zu)", i + 1);
    return true;
}

/*
 * The driver learns of the port from the VMM after it has loaded, and only then that the host's
 * end is open. Until then a read would look like the end. The host bounds this wait.
 */
static int open_port(Error *error)
{
    for (;; usleep(MILLISECOND)) {
        AUTO_CLOSE int line = open("/dev/vport0p1", O_RDWR | O_CLOEXEC);
        struct pollfd state = {.fd = line};
        if (line >= 0 && poll(&state, 1, 0) == 0)
            return fd_take(&line);
        if (line < 0 && errno != ENOENT && errno != ENXIO) {
            fail_errno(error, "cannot open the line to the host");
            return -1;
        }
    }
}

static int open_vsock(Error *error)
{
    struct sockaddr_vm host = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_HOST, .svm_port = BOOT_VSOCK_PORT};
    AUTO_CLOSE int line = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (line >= 0 && connect(line, (struct sockaddr *)&host, sizeof host) == 0)
        return fd_take(&line);
    fail_errno(error, "cannot open the line to the host");
    return -1;
}

bool boot_reopen_line(int line)
{
    Error ignored;
    AUTO_CLOSE int fresh = line_is_vsock ? open_vsock(&ignored) : -1;
    return fresh >= 0 && fcntl(fresh, F_SETFL, O_NONBLOCK) == 0 &&
           dup3(fresh, line, O_CLOEXEC) == line;
}

static bool stop_echo(void)
{
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) != 0)
        return false;
    modes.c_lflag &= ~(tcflag_t)ECHO;
    return tcsetattr(STDIN_FILENO, TCSANOW, &modes) == 0;
}

/* The emulated hardware clock tells whole seconds only, so the host is asked. */
static bool report_and_set_clock(Error *error)
{
    char line[32];
    uint64_t now;
    if (!stop_echo() || !fd_write_all(STDERR_FILENO, VIEW(BOOT_FINISHED "\n")))
        return fail_errno(error, "cannot write to the console");
    if (line_is_vsock) /* Firecracker reads no console from a socket, and KVM tells the time. */
        return true;
    ssize_t length = read(STDIN_FILENO, line, sizeof line);
    if (length < 1 || !view_to_number((View){line, (size_t)length - 1}, &now))
        return fail(error, "the host did not tell the time");
    return set_clock(now, error);
}

/*
 * The caller carries on as process 1 of a PID namespace, and the kernel's own init stays here. If
 * that ended, the kernel would panic at once. This way it first ends every command, which hands
 * their changes to mapped files over to the host.
 */
static bool leave_init_waiting(Error *error)
{
    pid_t agent = unshare(CLONE_NEWPID) == 0 ? fork() : -1;
    if (agent > 0) {
        waitpid(agent, NULL, 0);
        tcdrain(STDERR_FILENO);
        reboot(RB_AUTOBOOT); /* which ends the VMM */
    }
    return agent == 0 || fail_errno(error, "cannot start the agent");
}

static bool follow_plan(Error *error)
{
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read("/" BOOT_PLAN, 16 * MIB, &bytes, error))
        return false;
    Cursor plan = cursor_over(buffer_view(&bytes));
    uint64_t memory = cursor_u64(&plan);
    uint64_t processes = cursor_u64(&plan);
    uint64_t scratch_size = cursor_u64(&plan);
    bool from_disk = cursor_u8(&plan);
    line_is_vsock = cursor_u8(&plan);
    View seed = cursor_text(&plan);
    return load_modules(error) && apply_limits(memory, processes, error) &&
           boot_enter_root(&plan, from_disk, scratch_size, error) && seed_randomness(seed, error);
}

int boot_microvm(Error *error)
{
    if (!leave_init_waiting(error) || !follow_plan(error) || !bring_up_network(error))
        return -1;
    AUTO_CLOSE int line = line_is_vsock ? open_vsock(error) : open_port(error);
    return line >= 0 && report_and_set_clock(error) ? fd_take(&line) : -1;
}
