/* A jail's root: one bounded tmpfs for all that the guest writes, with the rest mounted on it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/securebits.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/handover.h"
#include "vmm/jail/archive.h"
#include "vmm/jail/build.h"
#include "vmm/jail/ids.h"
#include "vmm/mounts.h"

#define PROCESSORS "/sys/devices/system/cpu"

// clang-format off
typedef struct {
    const char *path;
    mode_t mode;
} Folder;

typedef struct {
    const char *path, *target;
} Link;

/* Every root has these as folders, whatever its image or its snapshot says. */
static const Folder FOLDERS[] = {
    {"dev/pts", 0755}, {"dev/shm", 01777}, {"etc/weir", 0755}, {"proc", 0555}, {"root", 0700},
    {"run/lock", 01777}, {"tmp", 01777}, {"workspace", 0755}, {"." PROCESSORS, 0755},
};

static const Link LINKS[] = {
    {"dev/fd", "/proc/self/fd"}, {"dev/stdin", "/proc/self/fd/0"},
    {"dev/stdout", "/proc/self/fd/1"}, {"dev/stderr", "/proc/self/fd/2"}, {"dev/ptmx", "pts/ptmx"},
};

static const Folder FRESH_FOLDERS[] = {
    {"home", 0755}, {"mnt", 0755}, {"srv", 0755}, {"var/cache", 0755}, {"var/lib", 0755},
    {"var/log", 0755}, {"var/tmp", 01777},
};

static const Link FRESH_LINKS[] = {
    {"etc/mtab", "/proc/self/mounts"}, {"var/lock", "/run/lock"}, {"var/run", "/run"},
};

static const char *const DEVICES[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};
// clang-format on

/* These tell of the host, and anyone may read them. */
static const char *const PRIVATE_IN_PROC[] = {JAIL_EMPTY_FILE, "proc/keys"};

/* Whatever we make from here on belongs to the jail's root. */
static bool create_as_jail_root(Error *error)
{
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) != 0)
        return fail_errno(error, "cannot keep root's capabilities");
    setfsgid(JAIL_FIRST_ID);
    setfsuid(JAIL_FIRST_ID);
    return true;
}

int jail_build_folder(const char *path, mode_t mode, Error *error)
{
    enum { ONLY_A_FOLDER = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC };
    AUTO_CLOSE int folder = open(".", ONLY_A_FOLDER);
    for (View rest = view_of(path), part; folder >= 0 && view_next(&rest, '/', &part);) {
        AUTO_FREE char *name = string_copy(part);
        AUTO_CLOSE int parent = fd_take(&folder);
        folder = openat(parent, name, ONLY_A_FOLDER);
        if (folder < 0 && (errno == ENOENT || unlinkat(parent, name, 0) == 0) &&
            mkdirat(parent, name, rest.length > 0 ? 0755 : mode) == 0)
            folder = openat(parent, name, ONLY_A_FOLDER);
    }
    if (folder < 0)
        fail_errno(error, "cannot make /%s in the sandbox", path);
    return fd_take(&folder);
}

static bool make_folders(const Folder *folders, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_CLOSE int made = jail_build_folder(folders[i].path, folders[i].mode, error);
        if (made < 0)
            return false;
    }
    return true;
}

static bool make_links(const Link *links, size_t count, Error *error)
{
    for (size_t i = 0; i < count; i++)
        if (symlink(links[i].target, links[i].path) != 0)
            return fail_errno(error, "cannot make /%s", links[i].path);
    return true;
}

static bool make_stage(const JailBuild *build, Error *error)
{
    uint64_t size = room_for_files(build->spec->memory, build->spec->disk);
    AUTO_FREE char *options =
        string_format("mode=755,size=%" PRIu64 ",nr_inodes=%" PRIu64, size, 4096 + size / 2048);
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("weir", STAGE, "tmpfs", MS_NOSUID, options) != 0 || mkdir(STAGE_ROOT, 0755) != 0)
        return fail_errno(error, "cannot mount the sandbox's root");
    /* The builders need a /proc that knows this PID namespace. It moves into the root later. */
    if (mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0)
        return fail_errno(error, "cannot mount /proc (inside a container, its own must be whole)");
    AUTO_CLOSE int stage = open_exactly(AT_FDCWD, STAGE);
    if (!fd_send(build->caller, stage))
        return fail_errno(error, "cannot hand over the sandbox's files");
    return !build->spec->snapshot || jail_archive_restore(build->archive, stage, error);
}

/* No device works in an overlay, and an image's own are not wanted. */
static bool replace_dev(Error *error)
{
    AUTO_CLOSE int place = jail_build_folder("dev", 0755, error);
    AUTO_CLOSE int own = mkdir(STAGE "/dev", 0755) == 0 ? open_exactly(AT_FDCWD, STAGE "/dev") : -1;
    return place >= 0 &&
           (mount_bind(own, place, MOUNT_ATTR_NOSUID) || fail_errno(error, "cannot mount /dev"));
}

static bool enter_root(const JailBuild *build, Error *error)
{
    bool on_image = jail_is_on_image(build->spec);
    if (on_image && !jail_build_image(build, error))
        return false;
    if ((!on_image && mount(STAGE_ROOT, STAGE_ROOT, NULL, MS_BIND, NULL) != 0) ||
        chdir(STAGE_ROOT) != 0)
        return fail_errno(error, "cannot mount the sandbox's root");
    if ((on_image && !replace_dev(error)) || !make_folders(FOLDERS, COUNT(FOLDERS), error) ||
        !make_links(LINKS, COUNT(LINKS), error))
        return false;
    return !jail_is_fresh(build->spec) ||
           (make_folders(FRESH_FOLDERS, COUNT(FRESH_FOLDERS), error) &&
            make_links(FRESH_LINKS, COUNT(FRESH_LINKS), error));
}

/* Only root can make a node, and only root's jails need one: their ids may not open the host's. */
static bool add_devices(const JailBuild *build, const char *const *devices, Error *error)
{
    for (; devices && *devices; devices++) {
        const char *inside = *devices + 1;
        AUTO_FREE char *folder =
            string_copy((View){inside, (size_t)(strrchr(inside, '/') - inside)});
        if (!folder_make(folder, 0755, error))
            return false;
        struct stat status;
        bool added = build->privileged ? stat(*devices, &status) == 0 &&
                                             mknod(inside, S_IFCHR | 0666, status.st_rdev) == 0
                                       : mknod(inside, S_IFREG, 0) == 0 &&
                                             mount(*devices, inside, NULL, MS_BIND, NULL) == 0;
        if (!added)
            return fail_errno(error, "cannot give the sandbox %s", *devices);
    }
    return true;
}

static bool add_kernel_folders(Error *error)
{
    if (mount("devpts", "dev/pts", "devpts", MS_NOSUID | MS_NOEXEC,
              "ptmxmode=666,mode=620,max=256") != 0 ||
        mount("/proc", "proc", NULL, MS_BIND, NULL) != 0)
        return fail_errno(error, "cannot mount /dev/pts and /proc");
    for (size_t i = 0; i < COUNT(PRIVATE_IN_PROC); i++)
        if (!jail_build_cover(AT_FDCWD, PRIVATE_IN_PROC[i], error))
            return false;

    /* Runtimes count the processors here. The rest of /sys is the host's business. */
    AUTO_CLOSE int processors = open_exactly(AT_FDCWD, PROCESSORS);
    AUTO_CLOSE int place = open_exactly(AT_FDCWD, "." PROCESSORS);
    return processors < 0 || mount_bind(processors, place, MOUNT_SEALED) ||
           fail_errno(error, "cannot mount " PROCESSORS);
}

/* Through /proc, whoever is served the export could read the server's memory, and of the host. */
static bool export_root(const JailBuild *build, Error *error)
{
    static const char *const LEFT_OUT[] = {"." JAIL_EXPORT "/proc", "." JAIL_EXPORT "/dev/pts",
                                           "." JAIL_EXPORT PROCESSORS};
    if (build->spec->image)
        return jail_export_image(build, error);
    AUTO_CLOSE int root = open_exactly(AT_FDCWD, ".");
    AUTO_CLOSE int place = open_exactly(AT_FDCWD, "." JAIL_EXPORT);
    if (!mount_bind(root, place, MOUNT_SEALED))
        return fail_errno(error, "cannot export the sandbox's root");
    for (size_t i = 0; i < COUNT(LEFT_OUT); i++)
        if (umount2(LEFT_OUT[i], MNT_DETACH) != 0 && errno != EINVAL) /* not mounted */
            return fail_errno(error, "cannot unmount %s", LEFT_OUT[i]);
    return true;
}

static bool leave_host(Error *error)
{
    if (syscall(SYS_pivot_root, ".", ".") != 0 || umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)
        return fail_errno(error, "cannot move into the sandbox's root");
    return true;
}

static bool prepare_for_nesting(Error *error)
{
    if (mount("proc", JAIL_WHOLE_PROC, "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) != 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) != 0)
        return fail_errno(error, "cannot prepare the sandbox's mounts for nesting");
    return true;
}

bool jail_build_root(const JailBuild *build, Error *error)
{
    umask(0);
    bool built = (!build->privileged || create_as_jail_root(error)) && make_stage(build, error) &&
                 enter_root(build, error) && add_devices(build, DEVICES, error) &&
                 add_devices(build, build->spec->devices, error) && add_kernel_folders(error) &&
                 (jail_is_on_image(build->spec) || jail_build_programs(build, error)) &&
                 jail_build_etc(build, error) && jail_build_shares(build, error) &&
                 (!build->spec->exports_root || export_root(build, error)) && leave_host(error) &&
                 (!build->spec->nests || prepare_for_nesting(error));
    umask(022);
    return built;
}
