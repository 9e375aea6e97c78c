/*
 * The host's folders in a jail, and the mounts that carry out the plan of protections.h.
 *
 * The kernel refuses to rename or remove what is mounted on, through whichever mount of the
 * namespace. So a writable share is mounted twice, and names are held fast in the lower copy, which
 * the guest cannot reach. In the upper one, files still move freely between those folders.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/units.h"
#include "vmm/jail/build.h"
#include "vmm/jail/ids.h"
#include "vmm/jail/tree_copy.h"
#include "vmm/mounts.h"

static bool make_entry(int folder, const char *name, bool is_folder, mode_t mode)
{
    int result = is_folder ? mkdirat(folder, name, mode) : mknodat(folder, name, mode & 0666, 0);
    return result == 0 || errno == EEXIST;
}

bool jail_build_cover(int folder, const char *path, Error *error)
{
    AUTO_CLOSE int place = open_exactly(folder, path);
    struct stat status;
    if (place < 0 && (errno == ENOENT || errno == ENOTDIR))
        return true;
    if (place < 0 || fstat(place, &status) != 0)
        return fail_errno(error, "cannot hide %s", path);
    const char *empty = S_ISDIR(status.st_mode) ? STAGE "/empty-folder" : STAGE "/empty-file";
    AUTO_CLOSE int cover = make_entry(AT_FDCWD, empty, S_ISDIR(status.st_mode), 0555)
                               ? open_exactly(AT_FDCWD, empty)
                               : -1;
    return mount_bind(cover, place, MOUNT_SEALED) || fail_errno(error, "cannot hide %s", path);
}

bool jail_build_protect(const Protections *plan, ProtectionKind kind, const char *source, int top,
                        Error *error)
{
    for (const Protection *item = plan->items; item < plan->items + plan->count; item++) {
        const char *path = item->kind == kind ? path_below(source, item->path) : NULL;
        if (!path || (kind == PROTECT_NAME && !path[0]))
            continue;
        if (kind == PROTECT_SECRET) {
            if (!jail_build_cover(top, path, error))
                return false;
            continue;
        }
        AUTO_CLOSE int place = open_exactly(top, path);
        if (place < 0 || !mount_bind(place, place, MOUNT_SEALED))
            return fail_errno(error, "cannot protect %s", item->path);
    }
    return true;
}

static bool is_foreign_link(const JailBuild *build, int folder, const char *name)
{
    struct stat status;
    return !jail_is_fresh(build->spec) &&
           fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(status.st_mode);
}

/*
 * Links in the way may be an earlier guest's work, so they never lead out of the new root. With an
 * image or a snapshot they lead nowhere, or its maker would choose where the share goes.
 */
static int make_target(const JailBuild *build, const char *target, Error *error)
{
    AUTO_CLOSE int place = open_in_root(AT_FDCWD, "/");
    View rest = view_of(target);
    for (View part; place >= 0 && view_next(&rest, '/', &part);) {
        if (part.length == 0)
            continue;
        AUTO_FREE char *name = string_copy(part);
        AUTO_FREE char *path =
            string_copy((View){target, (size_t)(part.data - target) + part.length});
        AUTO_CLOSE int folder = fd_take(&place);
        if (is_foreign_link(build, folder, name)) {
            fail(error, "cannot mount at %s: %s is a symbolic link there; choose another target",
                 target, path);
            return -1;
        }
        if (make_entry(folder, name, true, 0755))
            place = open_in_root(AT_FDCWD, path);
    }
    if (place < 0)
        fail_errno(error, "cannot make %s in the sandbox", target);
    return fd_take(&place);
}

Table jail_build_secrets(const JailBuild *build)
{
    Table secrets = {0};
    for (size_t i = 0; i < build->protections->count; i++) {
        char *path = build->protections->items[i].path;
        if (build->protections->items[i].kind == PROTECT_SECRET)
            table_put(&secrets, view_of(path), path);
    }
    return secrets;
}

static bool copy_share(const JailBuild *build, const Share *share, int target, Error *error)
{
    const JailSpec *spec = build->spec;
    if (spec->snapshot) /* which holds the copy */
        return true;
    Table secrets = jail_build_secrets(build);
    TreeCopy how = {.replaces = !jail_is_fresh(spec), .skipped = &secrets};
    bool copied = tree_copy(&how, share->source, target, ".", error);
    uint64_t room = room_for_files(spec->memory, spec->disk);
    if (!copied && errno == ENOSPC)
        fail(error, "a copy of %s does not fit in %s, which is %s", share->source,
             size_text(room).text,
             room == spec->machine->disk ? "the disk limit" : "3/4 of the memory limit");
    table_free(&secrets);
    return copied;
}

/* Makes the folder's owner the jail's root, so that what the guest creates is the owner's. */
static bool map_owner(const Share *share, const struct stat *status, int copy, Error *error)
{
    AUTO_CLOSE int ids = jail_ids_for_owner(status->st_uid, status->st_gid, error);
    if (ids < 0)
        return false;
    return mount_map_ids(copy, ids) || share->mode == SHARE_READ_ONLY ||
           fail_errno(error,
                      "root can share %s only on a file system with idmapped mounts: use :copy or "
                      ":ro, or run weir as the folder's owner",
                      share->source);
}

static bool hold_names(const JailBuild *build, const Share *share, int source, int *target,
                       Error *error)
{
    int lower = mount_copy(source, MOUNT_SEALED);
    bool attached = lower >= 0 && mount_attach(lower, *target);
    fd_close(target);
    *target = lower;
    if (!attached)
        return fail_errno(error, "cannot mount %s at %s", share->source, share->target);
    return jail_build_protect(build->protections, PROTECT_NAME, share->source, lower, error);
}

static bool add_share(const JailBuild *build, const Share *share, Error *error)
{
    AUTO_CLOSE int source = open_exactly(AT_FDCWD, share->source);
    struct stat status;
    if (source < 0 || fstat(source, &status) != 0)
        return fail_errno(error, "cannot share %s", share->source);
    if (!S_ISDIR(status.st_mode))
        return fail(error, "cannot share %s: it is not a folder", share->source);
    AUTO_CLOSE int target = make_target(build, share->target, error);
    if (target < 0)
        return false;
    if (share->mode == SHARE_COPY)
        return copy_share(build, share, target, error);

    bool writable = share->mode == SHARE_WRITABLE;
    AUTO_CLOSE int top = mount_copy(source, writable ? MOUNT_INERT : MOUNT_SEALED);
    if (top >= 0 && ((build->privileged && !map_owner(share, &status, top, error)) ||
                     (writable && !hold_names(build, share, source, &target, error))))
        return false;
    if (top < 0 || !mount_attach(top, target))
        return fail_errno(error, "cannot mount %s at %s", share->source, share->target);
    if (writable &&
        !jail_build_protect(build->protections, PROTECT_CONTENTS, share->source, top, error))
        return false;
    /* If the whole share has just been made read-only, `top` lies under that mount. */
    AUTO_CLOSE int seen = open_in_root(AT_FDCWD, share->target);
    return jail_build_protect(build->protections, PROTECT_SECRET, share->source, seen, error);
}

bool jail_build_shares(const JailBuild *build, Error *error)
{
    const Protections *plan = build->protections;
    /* Secrets may lie among the host's programs, too. */
    for (const Protection *item = plan->items; item < plan->items + plan->count; item++) {
        const char *inside = item->path + 1;
        bool may_show = jail_is_fresh(build->spec) ||
                        (!jail_is_on_image(build->spec) && jail_shows_as_program(item->path));
        if (item->kind == PROTECT_SECRET && may_show && strchr(inside, '/') &&
            !jail_build_cover(AT_FDCWD, inside, error))
            return false;
    }
    for (size_t i = 0; i < plan->share_count; i++)
        if (!add_share(build, &plan->shares[i], error))
            return false;
    return true;
}
