/*
 * The host's installed programs, each folder under an overlay whose upper layer is thrown away.
 *
 * The host's root owns them, and the jail's root is someone else, who could change nothing. Where
 * the caller is root, the distribution's folders are therefore mounted with their ids mapped. That
 * also opens what only root may read, so it is not done where administrators keep things of their
 * own. There, and for other callers, folders that the jail owns are laid over the host's.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/jail/build.h"
#include "vmm/jail/skeleton.h"
#include "vmm/jail/tree_copy.h"
#include "vmm/mounts.h"

typedef struct {
    const char *path;
    bool is_distribution;
} Layer;

// clang-format off
static const Layer LAYERS[] = {
    {"/usr", true}, {"/bin", true}, {"/sbin", true}, {"/lib", true}, {"/lib32", true},
    {"/lib64", true}, {"/var/lib/dpkg", true},
    {"/usr/local", false}, {"/opt", false},
    {"/etc/alternatives", false}, {"/etc/fonts", false}, {"/etc/ssl/certs", false},
};

/* Where installers write, below the top of a layer that is not the distribution's. */
static const char *const INSTALL_FOLDERS[] = {
    "/usr/local/{bin,etc,include,lib,libexec,sbin,share,src}/",
    "/usr/local/lib/{node_modules,pkgconfig,python3*,python3*/*-packages}/",
    "/usr/local/share/{ca-certificates,doc,fonts,man,man/man*}/",
    "/etc/fonts/conf.*/",
    "/etc/ssl/certs/java/",
};
// clang-format on

static bool own_install_folders(const Layer *layer, const char *upper, Error *error)
{
    bool made = true;
    for (size_t i = 0; made && i < COUNT(INSTALL_FOLDERS); i++) {
        if (layer->is_distribution || !path_below(layer->path, INSTALL_FOLDERS[i]))
            continue;
        glob_t found = {0};
        glob(INSTALL_FOLDERS[i], GLOB_BRACE, NULL, &found);
        for (size_t j = 0; made && j < found.gl_pathc; j++) {
            AUTO_CLOSE int folder = open_exactly(AT_FDCWD, found.gl_pathv[j]);
            AUTO_FREE char *own = path_from(upper, path_below(layer->path, found.gl_pathv[j]));
            struct stat status;
            /* Folders come before what is in them, so one that is not public has no copy. */
            if (folder >= 0 && fstat(folder, &status) == 0 && (status.st_mode & S_IROTH))
                made = mkdir(own, 0755) == 0 || errno == ENOENT ||
                       fail_errno(error, "cannot make %s", own);
        }
        globfree(&found);
    }
    return made;
}

/* Mounts the folder with the host's root as the jail's, and returns where. */
static char *mount_mapped(const JailBuild *build, const char *path, const char *name)
{
    AUTO_FREE char *lower = string_format(STAGE "/lower-%s", name);
    AUTO_CLOSE int copy = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    if (copy < 0 || !mount_map_ids(copy, build->user_namespace) || mkdir(lower, 0755) != 0 ||
        move_mount(copy, "", AT_FDCWD, lower, MOVE_MOUNT_F_EMPTY_PATH) != 0)
        return NULL;
    return string_copy(view_of(lower));
}

static char *find_lower_layers(const JailBuild *build, const Layer *layer, const char *name)
{
    if (build->skeleton) {
        AUTO_FREE char *own = string_format("%s%s", build->skeleton, layer->path);
        if (layer->is_distribution && access(own, F_OK) == 0)
            return string_format("%s:%s", own, layer->path);
    } else if (layer->is_distribution && build->privileged) {
        char *mapped = mount_mapped(build, layer->path, name);
        if (mapped)
            return mapped;
    }
    return string_copy(view_of(layer->path));
}

/* The innermost that holds the path. */
static const Layer *layer_of(const char *path)
{
    const Layer *found = NULL;
    for (size_t i = 0; i < COUNT(LAYERS); i++)
        if (path_below(LAYERS[i].path, path))
            found = &LAYERS[i];
    return found;
}

bool jail_shows_as_program(const char *path)
{
    return layer_of(path) != NULL;
}

/* A service's home may lie in /opt. The caller frees the result, which is NULL if it does not. */
static char *find_home(void)
{
    AUTO_FREE char *home = realpath(getenv("HOME") ?: "/", NULL);
    const Layer *layer = home ? layer_of(home) : NULL;
    return layer && !layer->is_distribution && strcmp(layer->path, home) != 0
               ? string_copy(view_of(home))
               : NULL;
}

static bool holds_secret(const JailBuild *build, const Layer *layer, const char *home)
{
    const Protections *plan = build->protections;
    for (const Protection *item = plan->items; item < plan->items + plan->count; item++)
        if (item->kind == PROTECT_SECRET && layer_of(item->path) == layer)
            return true;
    return home && layer_of(home) == layer;
}

bool jail_build_overlay(const JailBuild *build, const char *name, const char *lower,
                        const char *place, bool holds_secret, Error *error)
{
    AUTO_FREE char *upper = string_format(STAGE "/" STAGE_UPPER "%s", name);
    AUTO_FREE char *work = string_format(STAGE "/work-%s", name);
    /* In a snapshot, a folder that was renamed would take a secret out from under its cover. */
    const char *renaming = holds_secret ? "redirect_dir=nofollow" : "redirect_dir=on";
    AUTO_FREE char *options =
        string_format("lowerdir=%s,upperdir=%s,workdir=%s,index=off,metacopy=off,%s", lower, upper,
                      work, build->privileged ? renaming : "userxattr");
    if ((mkdir(upper, 0755) != 0 && errno != EEXIST) || mkdir(work, 0755) != 0)
        return fail_errno(error, "cannot make the writable layer");
    return mount("weir", place, "overlay", MS_NOSUID | MS_NODEV, options) == 0 ||
           fail_errno(error, "cannot lay an overlay over the programs");
}

static bool mount_overlay(const JailBuild *build, const Layer *layer, const char *home,
                          Error *error)
{
    AUTO_FREE char *name = string_copy(view_of(layer->path + 1));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '-';
    AUTO_FREE char *lower = find_lower_layers(build, layer, name);
    AUTO_FREE char *upper = string_format(STAGE "/" STAGE_UPPER "%s", name);
    if (!build->spec->snapshot &&
        !(folder_make(upper, 0755, error) && own_install_folders(layer, upper, error)))
        return false;
    return jail_build_overlay(build, name, lower, layer->path + 1, holds_secret(build, layer, home),
                              error);
}

static bool mount_read_only(const char *path, Error *error)
{
    AUTO_CLOSE int source = open_exactly(AT_FDCWD, path);
    AUTO_CLOSE int place = open_exactly(AT_FDCWD, path + 1);
    return mount_bind(source, place, MOUNT_SEALED) || fail_errno(error, "cannot mount %s", path);
}

static bool add_layer(const JailBuild *build, const Layer *layer, const char *home, Error *error)
{
    const char *inside = layer->path + 1;
    struct stat status;
    if (lstat(layer->path, &status) != 0 || !(status.st_mode & S_IROTH))
        return true;
    if (!S_ISDIR(status.st_mode))
        return build->spec->snapshot ||
               tree_copy(&(TreeCopy){.only_public = true}, layer->path, AT_FDCWD, inside, error);
    AUTO_CLOSE int place = jail_build_folder(inside, 0755, error);
    if (place < 0)
        return false;
    if (build->spec->writable_layer) {
        /* The kernel refuses it to an ordinary user, for one, if the folder has mounts in it. */
        Error why;
        if (mount_overlay(build, layer, home, &why))
            return true;
        fail_while(&why, "%s is read-only in the sandbox", layer->path);
        build->spec->machine->warn(why.message);
    }
    return mount_read_only(layer->path, error);
}

/* A guest that lays its own layer over an export can change only the files that it can read. */
static bool replace_locks(Error *error)
{
    for (const char *const *lock = DPKG_LOCKS; *lock; lock++)
        if (!jail_build_cover(AT_FDCWD, *lock + 1, error))
            return false;
    return true;
}

bool jail_build_programs(const JailBuild *build, Error *error)
{
    AUTO_FREE char *home = find_home();
    for (size_t i = 0; i < COUNT(LAYERS); i++)
        if (!add_layer(build, &LAYERS[i], home, error))
            return false;
    return (!home || jail_build_cover(AT_FDCWD, home + 1, error)) &&
           (!build->spec->exports_root || replace_locks(error));
}
