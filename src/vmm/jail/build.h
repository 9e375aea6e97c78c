/*
 * What the builders of a jail's root share. They run in its first process, in a mount namespace of
 * its own, where absolute paths are still the host's, and the current folder is the new root.
 * What an image or a snapshot has put there is hostile: a link in it would lead into the host.
 */
#pragma once

#include <sys/types.h>

#include "base/table.h"
#include "vmm/jail.h"
#include "vmm/workspace/protections.h"

/*
 * The stage is the tmpfs that holds all of a jail's own files: its root, and the overlays' upper
 * layers. It is mounted here meanwhile, where it covers nothing that is needed.
 */
#define STAGE "/sys/fs"
#define STAGE_ROOT STAGE "/root"
#define STAGE_UPPER "upper-" /* begins the name of each overlay's upper layer there */

/* Always covered, so later covers are copied from here. */
#define JAIL_EMPTY_FILE "proc/cmdline"

typedef struct {
    const JailSpec *spec;
    const Protections *protections;
    bool privileged;      /* the caller is the host's root */
    int user_namespace;   /* the jail's */
    const char *skeleton; /* see jail/skeleton.h; NULL if there is none */
    bool has_cgroup;
    int archive; /* the snapshot's, if there is one */
    int caller;  /* the socket on which the caller is sent the stage */
} JailBuild;

static inline bool jail_is_on_image(const JailSpec *spec)
{
    return spec->image && spec->writable_layer;
}

/* Whether all in the root, outside the shares, is the builders' own work. */
static inline bool jail_is_fresh(const JailSpec *spec)
{
    return !jail_is_on_image(spec) && !spec->snapshot;
}

/* jail/root.c: builds it all, and makes it this process's root. */
bool jail_build_root(const JailBuild *build, Error *error) MUST_USE;

/*
 * jail/root.c: makes each folder of a relative path, in place of anything else of its name, and
 * returns the last. That one gets `mode`, if it is new.
 */
int jail_build_folder(const char *path, mode_t mode, Error *error) MUST_USE;

/* jail/image.c: mounts the image as the root, or at JAIL_EXPORT. */
bool jail_build_image(const JailBuild *build, Error *error) MUST_USE;
bool jail_export_image(const JailBuild *build, Error *error) MUST_USE;

/* jail/programs.c: lays the upper layer called `name` over `lower`, at `place`. */
bool jail_build_overlay(const JailBuild *build, const char *name, const char *lower,
                        const char *place, bool holds_secret, Error *error) MUST_USE;

/* jail/programs.c: whether a path of the host's lies among its programs. */
bool jail_shows_as_program(const char *path);

/* jail/programs.c: the host's installed programs. */
bool jail_build_programs(const JailBuild *build, Error *error) MUST_USE;

/* jail/etc.c: fills /etc, unless a snapshot has. */
bool jail_build_etc(const JailBuild *build, Error *error) MUST_USE;

/* jail/shares.c: the workspace and the mounts, and the protections in and outside them. */
bool jail_build_shares(const JailBuild *build, Error *error) MUST_USE;

/* jail/shares.c: carries out one kind of protection for the host's `source`, which is at `top`. */
bool jail_build_protect(const Protections *plan, ProtectionKind kind, const char *source, int top,
                        Error *error) MUST_USE;

/* jail/shares.c: the paths that no copy may take along. The caller frees the table. */
Table jail_build_secrets(const JailBuild *build);

/* jail/shares.c: makes a file or folder look empty, if it is there. */
bool jail_build_cover(int folder, const char *path, Error *error) MUST_USE;
