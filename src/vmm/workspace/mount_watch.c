#include "vmm/workspace/mount_watch.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/jail/build.h"
#include "vmm/mounts.h"

bool mount_watch_open(MountWatch *watch, pid_t init, int root, Error *error)
{
    AUTO_FREE char *table = string_format("/proc/%d/mounts", init);
    AUTO_FREE char *namespace = string_format("/proc/%d/ns/mnt", init);
    *watch = (MountWatch){.table = open(table, O_RDONLY | O_CLOEXEC),
                          .namespace = open(namespace, O_RDONLY | O_CLOEXEC),
                          .root = root};
    return (watch->table >= 0 && watch->namespace >= 0) ||
           fail_errno(error, "cannot watch the sandbox's mounts");
}

static bool mount_again(int place, ProtectionKind kind, bool is_folder)
{
    if (kind == PROTECT_CONTENTS)
        return mount_bind(place, place, MOUNT_SEALED);
    if (is_folder)
        return fchdir(place) == 0 && mount("weir", ".", "tmpfs", MS_RDONLY, "mode=555") == 0;
    AUTO_CLOSE int empty = open_exactly(AT_FDCWD, JAIL_EMPTY_FILE);
    return mount_bind(empty, place, MOUNT_SEALED);
}

/* Only a process in the namespace can mount there, and the warden must stay in the host's. */
static bool mount_from_child(const MountWatch *watch, int place, ProtectionKind kind, mode_t mode)
{
    pid_t child = fork();
    if (child == 0)
        _exit(setns(watch->namespace, CLONE_NEWNS) != 0 ||
              !mount_again(place, kind, S_ISDIR(mode)));
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Its path in the share; or NULL if it has no mount there that the host could undo. */
static const char *watched_path(const Share *share, const Protection *item)
{
    if (item->kind == PROTECT_NAME || share->mode == SHARE_COPY ||
        (item->kind == PROTECT_CONTENTS && share->mode == SHARE_READ_ONLY))
        return NULL;
    return path_below(share->source, item->path);
}

bool mount_watch_is_needed(const Protections *plan)
{
    for (size_t i = 0; i < plan->share_count; i++)
        for (size_t j = 0; j < plan->count; j++)
            if (watched_path(&plan->shares[i], &plan->items[j]))
                return true;
    return false;
}

static bool repair(MountWatch *watch, const Share *share, const Protection *item, Error *error)
{
    const char *path = watched_path(share, item);
    if (!path)
        return true;
    AUTO_CLOSE int top = open_in_root(watch->root, share->target);
    AUTO_CLOSE int place = open_exactly(top, path);
    struct statx status;
    if (place < 0 || statx(place, "", AT_EMPTY_PATH, STATX_TYPE | STATX_NLINK, &status) != 0) {
        watch->awaits_file = true;
        return true;
    }
    if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) ||
        mount_from_child(watch, place, item->kind, status.stx_mode))
        return true;
    /* It may have been replaced once more. */
    watch->awaits_file = true;
    return (statx(place, "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 && status.stx_nlink == 0) ||
           fail(error, "cannot protect %s again", item->path);
}

bool mount_watch_repair(MountWatch *watch, const Protections *plan, Error *error)
{
    watch->awaits_file = false;
    for (size_t i = 0; i < plan->share_count; i++)
        for (size_t j = 0; j < plan->count; j++)
            if (!repair(watch, &plan->shares[i], &plan->items[j], error))
                return false;
    return true;
}
