#include "vmm/guest/boot_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/boot_plan.h"
#include "vmm/guest/network_files.h"

#define NEW_ROOT "/new"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

/* All that the guest writes for itself is in one tmpfs, so that one size bounds it. */
static const struct {
    const char *path;
    mode_t mode;
} SCRATCH_FOLDERS[] = {
    {"/scratch/tmp", 01777},
    {"/scratch/shm", 01777},
    {"/scratch/run", 0755},
    {"/scratch/run/lock", 01777},
};

static const struct {
    const char *type, *source, *target;
    unsigned long flags;
    const char *options;
} MOUNTS[] = {
    {"proc", "proc", NEW_ROOT "/proc", INERT, NULL},
    {"sysfs", "sysfs", NEW_ROOT "/sys", INERT | MS_RDONLY, NULL},
    {"devtmpfs", "devtmpfs", NEW_ROOT "/dev", MS_NOSUID, "size=1m"},
    {"devpts", "devpts", NEW_ROOT "/dev/pts", MS_NOSUID | MS_NOEXEC, "mode=620,ptmxmode=666"},
    {NULL, "/scratch/shm", NEW_ROOT "/dev/shm", MS_BIND, NULL},
    {NULL, "/scratch/tmp", NEW_ROOT "/tmp", MS_BIND, NULL},
    {NULL, "/scratch/run", NEW_ROOT "/run", MS_BIND, NULL},
};

static const struct {
    const char *path, *target;
} LINKS[] = {
    {NEW_ROOT "/dev/fd", "/proc/self/fd"},
    {NEW_ROOT "/dev/stdin", "/proc/self/fd/0"},
    {NEW_ROOT "/dev/stdout", "/proc/self/fd/1"},
    {NEW_ROOT "/dev/stderr", "/proc/self/fd/2"},
};

bool boot_mount(const char *type, const char *source, const char *target, unsigned long flags,
                const char *options, Error *error)
{
    if (!folder_make(target, 0755, error))
        return false;
    return mount(source, target, type, flags, options) == 0 ||
           fail_errno(error, "cannot mount %s on %s", source, target);
}

static bool make_scratch(uint64_t size, Error *error)
{
    AUTO_FREE char *options = string_format("size=%ju,mode=755", (uintmax_t)size);
    if (!boot_mount("tmpfs", "scratch", "/scratch", MS_NOATIME, options, error))
        return false;
    for (size_t i = 0; i < COUNT(SCRATCH_FOLDERS); i++) {
        const char *path = SCRATCH_FOLDERS[i].path;
        if (mkdir(path, 0) != 0 || chmod(path, SCRATCH_FOLDERS[i].mode) != 0)
            return fail_errno(error, "cannot make %s", path);
    }
    return true;
}

/* Shows `source` at `target`, and keeps changes under `layer`. */
static bool mount_layered(const char *source, const char *layer, const char *target, Error *error)
{
    AUTO_FREE char *upper = string_format("%s/upper", layer);
    AUTO_FREE char *work = string_format("%s/work", layer);
    /* Without redirect_dir, renaming a folder that came from the host fails. */
    AUTO_FREE char *options =
        string_format("lowerdir=.,upperdir=%s,workdir=%s,redirect_dir=on", upper, work);
    if (chdir(source) != 0) /* its name may hold commas and colons */
        return fail_errno(error, "cannot enter %s", source);
    /* The host's root is nobody here, so a setuid program would take root's powers away. */
    return folder_make(upper, 0755, error) && folder_make(work, 0755, error) &&
           boot_mount("overlay", "overlay", target, MS_NOATIME | MS_NOSUID, options, error);
}

static bool act_as_any_owner(bool able, Error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool known = syscall(SYS_capget, &header, sets) == 0;
    sets[0].effective = sets[0].permitted & ~(able ? 0 : CAP_TO_MASK(CAP_FOWNER));
    return (known && syscall(SYS_capset, &header, sets) == 0) ||
           fail_errno(error, "cannot change capabilities");
}

/*
 * An overlay opens its files with O_NOATIME if whoever mounted it could, and the file server, which
 * does not own the host's programs, is then refused. This overlay is there to drop that flag.
 */
static bool mount_programs(Error *error)
{
    return boot_mount("virtiofs", BOOT_ROOT_TAG, "/host", MS_RDONLY, NULL, error) &&
           folder_make("/empty", 0755, error) && act_as_any_owner(false, error) &&
           boot_mount("overlay", "overlay", "/programs", MS_RDONLY, "lowerdir=/host:/empty",
                      error) &&
           act_as_any_owner(true, error);
}

static bool mount_image(Error *error)
{
    return boot_mount("devtmpfs", "devtmpfs", "/dev", 0, NULL, error) &&
           boot_mount("squashfs", BOOT_ROOT_DISK, "/programs", MS_RDONLY, NULL, error);
}

/* An image has its builder's, or links to where they were. */
static bool write_network_files(Error *error)
{
    if (!folder_make("/etc", 0755, error) || !folder_make("/root", 0700, error))
        return false;
    for (size_t i = 0; i < COUNT(NETWORK_FILES); i++) {
        AUTO_FREE char *path = string_format("/etc/%s", NETWORK_FILES[i].name);
        unlink(path);
        if (!file_write(path, view_of(NETWORK_FILES[i].contents), 0644, error))
            return false;
    }
    return true;
}

static bool mount_system(bool from_disk, Error *error)
{
    if (!(from_disk ? mount_image(error) : mount_programs(error)) ||
        !mount_layered("/programs", "/scratch/root", NEW_ROOT, error))
        return false;
    for (size_t i = 0; i < COUNT(MOUNTS); i++)
        if (!boot_mount(MOUNTS[i].type, MOUNTS[i].source, MOUNTS[i].target, MOUNTS[i].flags,
                        MOUNTS[i].options, error))
            return false;
    for (size_t i = 0; i < COUNT(LINKS); i++)
        if (symlink(LINKS[i].target, LINKS[i].path) != 0)
            return fail_errno(error, "cannot make %s", LINKS[i].path);
    return true;
}

static bool bind_share(const char *source, const char *target, bool writable, Error *error)
{
    /* The host enforces read-only. Saying so here as well lets programs know before they try. */
    unsigned long read_only = MS_BIND | MS_REMOUNT | MS_RDONLY | MS_NOSUID | MS_NODEV;
    return boot_mount(NULL, source, target, MS_BIND, NULL, error) &&
           (writable || boot_mount(NULL, source, target, read_only, NULL, error));
}

static bool mount_share(const char *scratch, const char *target, BootShare kind, size_t number,
                        Error *error)
{
    AUTO_FREE char *private = string_format("%s/%zu", scratch, number);
    if (kind == BOOT_EMPTY)
        return folder_make(private, 0755, error) && bind_share(private, target, true, error);

    AUTO_FREE char *export = string_format("%s/shares", scratch);
    if (kind == BOOT_DISK)
        return boot_mount("squashfs", BOOT_WORKSPACE_DISK, export, MS_RDONLY, NULL, error) &&
               mount_layered(export, private, target, error);
    if (access(export, F_OK) != 0 &&
        !boot_mount("virtiofs", BOOT_SHARES_TAG, export, MS_NOSUID | MS_NODEV, NULL, error))
        return false;
    AUTO_FREE char *source = string_format("%s%s", export, target);
    return kind == BOOT_COPY ? mount_layered(source, private, target, error)
                             : bind_share(source, target, kind == BOOT_WRITABLE, error);
}

static bool mount_shares(Cursor *shares, int scratch, Error *error)
{
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", scratch);
    for (size_t number = 0; shares->rest.length > 0; number++) {
        AUTO_FREE char *target = string_copy(cursor_text(shares));
        BootShare kind = cursor_u8(shares);
        if (shares->failed)
            return fail(error, "the boot plan is cut short");
        if (!mount_share(path, target, kind, number, error))
            return false;
    }
    return chdir("/") == 0 || fail_errno(error, "cannot enter the root");
}

bool boot_enter_root(Cursor *shares, bool from_disk, uint64_t scratch_size, Error *error)
{
    if (!make_scratch(scratch_size, error) || !mount_system(from_disk, error))
        return false;
    /* An initramfs cannot be unmounted or pivoted away, only covered. */
    AUTO_CLOSE int scratch = open("/scratch", O_PATH | O_CLOEXEC);
    if (chdir(NEW_ROOT) != 0 || mount(".", "/", NULL, MS_MOVE, NULL) != 0 || chroot(".") != 0)
        return fail_errno(error, "cannot enter the root");
    /* From inside, so that a link on the way to a share's place means what it will to commands. */
    return (!from_disk || write_network_files(error)) && mount_shares(shares, scratch, error);
}
