#include "vmm/microvm/host.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/kvm.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"

#define KERNEL_VARIABLE "WEIR_GUEST_KERNEL_DIR"

#ifdef __x86_64__
#define IS_X86 true
#define READ_COUNTER() __builtin_ia32_rdtsc()
#else
#define IS_X86 false
#define READ_COUNTER() 0
#endif

/* From the folder above weir's own. */
#define INSTALLED_KERNEL "lib/weir/guest"
#define INSTALLED_FETCHER "lib/weir/fetch-kernel"

/* From weir's own folder: a build, a build within a build, and an installation. */
static const char *const KERNEL_PLACES[] = {"guest", "../guest", ("../" INSTALLED_KERNEL)};

bool microvm_host_check(Error *error)
{
    if (!IS_X86)
        return fail(error, "a microVM needs an x86-64 host");
    AUTO_CLOSE int tun = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tun >= 0)
        return true;
    if (errno == EACCES)
        return fail(error, "you may not open /dev/net/tun: run weir as root, or have root give "
                           "the device its usual mode with `chmod 666 /dev/net/tun`");
    return fail(error,
                "cannot open /dev/net/tun (%s): load the driver with `modprobe tun`, "
                "or pass the device into this container",
                strerror(errno));
}

bool microvm_needs(const char *path, const char *package, Error *error)
{
    return access(path, X_OK) == 0 ||
           fail(error, "%s is missing: install the package %s", path, package);
}

static bool holds_kernel(const char *folder)
{
    AUTO_FREE char *kernel = string_format("%s/vmlinux", folder);
    return access(kernel, R_OK) == 0;
}

/* Not by realpath: after an upgrade, the link names a file that is gone. */
static char *own_folder(void)
{
    char program[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    if (length < 0)
        return string_copy(VIEW("/proc/self/exe")); /* below which nothing is found */
    program[length] = '\0';
    return string_copy(view_of(dirname(program)));
}

bool microvm_advise_fetching(const char *folder, Error *error)
{
    AUTO_FREE char *home = own_folder(), *below_prefix = own_folder();
    const char *prefix = dirname(below_prefix);
    AUTO_FREE char *fetcher = path_from(prefix, INSTALLED_FETCHER);
    bool is_installed = access(fetcher, X_OK) == 0;
    AUTO_FREE char *usual =
        is_installed ? path_from(prefix, INSTALLED_KERNEL) : path_from(home, "guest");
    return fail(error, "run `%s%s %s`", folder || access(home, W_OK) == 0 ? "" : "sudo ",
                is_installed ? fetcher : "scripts/fetch-kernel", folder ? folder : usual);
}

char *microvm_find_kernel(Error *error)
{
    const char *chosen = getenv(KERNEL_VARIABLE);
    if (chosen && *chosen) {
        if (holds_kernel(chosen))
            return string_copy(view_of(chosen));
        microvm_advise_fetching(chosen, error);
        fail_while(error, KERNEL_VARIABLE " is %s, which has no readable vmlinux", chosen);
        return NULL;
    }

    AUTO_FREE char *home = own_folder();
    for (size_t i = 0; i < COUNT(KERNEL_PLACES); i++) {
        char *folder = path_from(home, KERNEL_PLACES[i]);
        if (holds_kernel(folder))
            return folder;
        free(folder);
    }
    microvm_advise_fetching(NULL, error);
    fail_while(error, "there is no guest kernel");
    return NULL;
}

bool microvm_cpu_virtualises(View cpuinfo)
{
    View line, name, flags, flag;
    while (view_next(&cpuinfo, '\n', &line)) {
        if (!view_cut(line, ':', &name, &flags) || !view_equals(view_trim(name), VIEW("flags")))
            continue;
        while (view_next(&flags, ' ', &flag))
            if (view_equals(flag, VIEW("vmx")) || view_equals(flag, VIEW("svm")))
                return true;
    }
    return false;
}

/* The processor is asked first: some hosts have a KVM device that opens and then runs nothing. */
bool microvm_is_accelerated(Error *error)
{
    AUTO_BUFFER Buffer cpuinfo = {0};
    if (!file_read("/proc/cpuinfo", 64 * MIB, &cpuinfo, error))
        return false;
    if (!microvm_cpu_virtualises(buffer_view(&cpuinfo)))
        return fail(error, "the processor offers no hardware virtualisation: turn it on in the "
                           "firmware, or turn on nested virtualisation if this is a VM");

    AUTO_CLOSE int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0 && errno == EACCES)
        return fail(error, "you may not open /dev/kvm: join the group kvm, and log in again");
    if (kvm < 0)
        return fail_errno(error, "cannot open /dev/kvm, which kvm_intel or kvm_amd provides");
    AUTO_CLOSE int machine = TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0));
    return machine >= 0 || fail_errno(error, "KVM cannot make a virtual machine");
}

typedef struct {
    uint64_t ticks, nanoseconds;
} Reading;

/* The best of a few tries, since the process may be interrupted between the two clocks. */
static Reading read_both_clocks(void)
{
    Reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int try = 0; try < 16; try++) {
        struct timespec now;
        uint64_t before = READ_COUNTER();
        clock_gettime(CLOCK_MONOTONIC, &now);
        uint64_t width = READ_COUNTER() - before;
        if (width < narrowest) {
            narrowest = width;
            best = (Reading){before + width / 2,
                             (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec};
        }
    }
    return best;
}

uint64_t microvm_counter_rate(void)
{
    Reading first = read_both_clocks();
    usleep(5000);
    Reading last = read_both_clocks();
    return (last.ticks - first.ticks) * 1000000 / (last.nanoseconds - first.nanoseconds);
}
