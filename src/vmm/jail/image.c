/*
 * An image as a jail's root, under one overlay whose upper layer is thrown away. Where the caller
 * is root, it is mounted with its ids mapped to the jail's. Another caller owns all of an image
 * that weir has unpacked.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"
#include "vmm/jail/build.h"
#include "vmm/jail/tree_copy.h"
#include "vmm/mounts.h"

#define LAYER "image"
#define LOWER STAGE "/lower-" LAYER
#define UPPER STAGE "/" STAGE_UPPER LAYER

/* What is mounted in an image's folder, as a chroot's /proc may be, is no part of the image. */
static bool mount_image(const JailBuild *build, const char *place, Error *error)
{
    const char *image = build->spec->image;
    AUTO_CLOSE int copy = open_tree(AT_FDCWD, image, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (copy < 0)
        return fail_errno(error, "cannot mount %s (nothing may be mounted in it)", image);
    if (build->privileged && !mount_map_ids(copy, build->user_namespace))
        return fail_errno(error, "root can use %s only on a file system with idmapped mounts",
                          image);
    AUTO_CLOSE int target = jail_build_folder(place, 0755, error);
    return target >= 0 && ((mount_restrict(copy, MOUNT_SEALED) && mount_attach(copy, target)) ||
                           fail_errno(error, "cannot mount %s", image));
}

static bool holds_secret(const JailBuild *build)
{
    const Protections *plan = build->protections;
    for (const Protection *item = plan->items; item < plan->items + plan->count; item++)
        if (item->kind == PROTECT_SECRET && path_below(build->spec->image, item->path))
            return true;
    return false;
}

static bool cover_secrets(const JailBuild *build, const char *place, Error *error)
{
    AUTO_CLOSE int top = open_exactly(AT_FDCWD, place);
    return jail_build_protect(build->protections, PROTECT_SECRET, build->spec->image, top, error);
}

/* An ordinary user's overlay cannot copy up what is another's, so the folders are there already. */
static bool own_folders(const JailBuild *build, Error *error)
{
    struct stat status;
    const char *image = build->spec->image;
    if (build->privileged || stat(image, &status) != 0 || status.st_uid == 0)
        return true;
    build->spec->machine->warn("the image's folder is another user's, so the sandbox can replace "
                               "its files, but not change them or read private ones; a tar of it "
                               "has no such limit");
    TreeCopy folders = {.only_public = true, .only_folders = true};
    return build->spec->snapshot || tree_copy(&folders, image, AT_FDCWD, UPPER, error);
}

bool jail_build_image(const JailBuild *build, Error *error)
{
    return chdir(STAGE) == 0 && mount_image(build, "lower-" LAYER, error) &&
           own_folders(build, error) &&
           jail_build_overlay(build, LAYER, LOWER, STAGE_ROOT, holds_secret(build), error) &&
           cover_secrets(build, STAGE_ROOT, error);
}

bool jail_export_image(const JailBuild *build, Error *error)
{
    return mount_image(build, "." JAIL_EXPORT, error) &&
           cover_secrets(build, "." JAIL_EXPORT, error);
}
