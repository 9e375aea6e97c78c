#include "vmm/gvisor/bundle.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "vmm/agent_image.h"
#include "vmm/guest/network_files.h"
#include "vmm/jail.h"

#define GUEST_ROOT "/guest"
#define AGENT "/weir-agent"
#define PRELOAD "/weir-preload.so"
#define PRELOAD_LIST "/ld.so.preload"

/* Where the guest finds the first two: a folder that is in no snapshot. */
#define OWN_FILES "/dev"

__asm__(".pushsection .rodata\n"
        "preload_start:\n"
        ".incbin \"" PRELOAD_PATH "\"\n"
        "preload_end:\n"
        ".popsection");

extern const char preload_start[], preload_end[];

/* The bundle is mounted here meanwhile: every jail has this folder, whatever its image. */
#define STAGE "/dev/pts"

enum { LEAST_PROCESSES = 4 }; /* the agent, its lookout, a keeper and its command */

/* As in jail.h, less those over the network, which runsc would hand to its own process too. */
static const char *const CAPABILITIES[] = {
    "CAP_CHOWN",      "CAP_DAC_OVERRIDE", "CAP_FOWNER",      "CAP_FSETID",
    "CAP_KILL",       "CAP_SETGID",       "CAP_SETUID",      "CAP_SETPCAP",
    "CAP_SYS_CHROOT", "CAP_SYS_PTRACE",   "CAP_AUDIT_WRITE", "CAP_NET_BIND_SERVICE",
};

/* gVisor makes its own. The jail's would show its file server the host's kernel. */
static const char *const KERNEL_FOLDERS[] = {GUEST_ROOT "/proc", GUEST_ROOT "/dev"};

static void add_text(Json *json, const char *key, const char *text)
{
    json_string(json_key(json, key), view_of(text));
}

static void add_limit(Json *json, const char *type, uint64_t soft, uint64_t hard)
{
    json_begin_object(json);
    add_text(json, "type", type);
    json_number(json_key(json, "soft"), soft);
    json_number(json_key(json, "hard"), hard);
    json_end_object(json);
}

static void add_capabilities(Json *json)
{
    static const char *const SETS[] = {"bounding", "effective", "permitted"};
    json_begin_object(json);
    for (size_t i = 0; i < COUNT(SETS); i++) {
        json_begin_array(json_key(json, SETS[i]));
        for (size_t j = 0; j < COUNT(CAPABILITIES); j++)
            json_string(json, view_of(CAPABILITIES[j]));
        json_end_array(json);
    }
    json_end_object(json);
}

static void add_process(Json *json, const MachineSpec *spec)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    json_begin_object(json);
    AUTO_FREE char *arguments =
        string_format("[\"" OWN_FILES AGENT "\",\"gvisor\",\"%ju\"]", (uintmax_t)spec->memory);
    json_raw(json_key(json, "args"), view_of(arguments));
    add_text(json, "cwd", "/");
    add_capabilities(json_key(json, "capabilities"));
    json_begin_array(json_key(json, "rlimits"));
    uint64_t processes = MAX(spec->processes, LEAST_PROCESSES);
    add_limit(json, "RLIMIT_NPROC", processes, processes);
    add_limit(json, "RLIMIT_NOFILE", files.rlim_cur, files.rlim_max);
    json_end_array(json);
    json_end_object(json);
}

static void add_bind(Json *json, const char *source, const char *target, bool writable)
{
    json_begin_object(json);
    add_text(json, "type", "bind");
    add_text(json, "source", source);
    add_text(json, "destination", target);
    json_raw(json_key(json, "options"), view_of(writable ? "[\"rbind\"]" : "[\"rbind\",\"ro\"]"));
    json_end_object(json);
}

/* gVisor caches what it has seen of its root, but asks again about each of its other mounts. */
static void add_again(Json *json, const char *path)
{
    AUTO_FREE char *source = string_format(GUEST_ROOT "%s", path);
    add_bind(json, source, path, true); /* what is read-only in the jail stays so */
}

static void add_mounts(Json *json, const MachineSpec *spec)
{
    json_begin_array(json);
    add_bind(json, AGENT, OWN_FILES AGENT, false);
    add_bind(json, PRELOAD, OWN_FILES PRELOAD, false);
    add_bind(json, PRELOAD_LIST, "/etc" PRELOAD_LIST, false);
    /* Or gVisor would keep these in its own memory, past the disk limit and out of snapshots. */
    add_bind(json, "/dev/shm", "/dev/shm", true);
    add_again(json, "/tmp");
    for (size_t i = 0; i <= spec->mount_count; i++) {
        const Share *share = machine_spec_share(spec, i);
        if (share->source && share->mode != SHARE_COPY)
            add_again(json, share->target);
    }
    json_end_array(json);
}

void gvisor_bundle_describe(const MachineSpec *spec, Buffer *out)
{
    Json json = json_onto(out);
    json_begin_object(&json);
    add_text(&json, "ociVersion", "1.0.0");
    add_text(&json, "hostname", GUEST_HOST_NAME);
    json_raw(json_key(&json, "root"), VIEW("{\"path\":\"" GUEST_ROOT "\"}"));
    add_process(json_key(&json, "process"), spec);
    add_mounts(json_key(&json, "mounts"), spec);
    json_raw(json_key(&json, "linux"),
             VIEW("{\"namespaces\":[{\"type\":\"network\",\"path\":\"/proc/1/ns/net\"}]}"));
    json_end_object(&json);
}

static int copy_mounts(const char *path)
{
    return open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
}

static bool attach_at(int copy, const char *folder)
{
    return mkdir(folder, 0755) == 0 &&
           move_mount(copy, "", AT_FDCWD, folder, MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static bool change_root(void)
{
    if (unshare(CLONE_NEWNS) != 0)
        return false;
    AUTO_CLOSE int guest = copy_mounts("/"), proc = copy_mounts(JAIL_WHOLE_PROC);
    AUTO_CLOSE int devices = copy_mounts("/dev");
    return guest >= 0 && proc >= 0 && devices >= 0 &&
           mount("weir", STAGE, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") == 0 &&
           chdir(STAGE) == 0 && attach_at(guest, "." GUEST_ROOT) && attach_at(proc, "proc") &&
           attach_at(devices, "dev") && mkdir("tmp", 0755) == 0 &&
           syscall(SYS_pivot_root, ".", ".") == 0 && umount2(".", MNT_DETACH) == 0 &&
           chdir("/") == 0;
}

bool gvisor_bundle_enter(View description, Error *error)
{
    if (!change_root())
        return fail_errno(error, "cannot make a root for runsc");
    for (size_t i = 0; i < COUNT(KERNEL_FOLDERS); i++)
        if (mount("weir", KERNEL_FOLDERS[i], "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=4k") !=
            0)
            return fail_errno(error, "cannot cover %s", KERNEL_FOLDERS[i]);
    View preload = {preload_start, (uintptr_t)preload_end - (uintptr_t)preload_start};
    return file_write(AGENT, agent_image(), 0555, error) &&
           file_write(PRELOAD, preload, 0555, error) &&
           file_write(PRELOAD_LIST, VIEW(OWN_FILES PRELOAD "\n"), 0444, error) &&
           file_write("/config.json", description, 0444, error);
}
