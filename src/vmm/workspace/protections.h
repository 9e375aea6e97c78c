/*
 * The host's files that a guest must not see or change, although they lie in folders that it gets.
 * This is only the plan, in the host's paths: jail/shares.c carries it out with mounts.
 */
#pragma once

#include "vmm/isolation.h"
#include "vmm/workspace/stand_in.h"

/* In the order in which they are mounted. */
typedef enum {
    PROTECT_NAME,     /* cannot be renamed, removed or replaced: it leads to one of the others */
    PROTECT_CONTENTS, /* read-only */
    PROTECT_SECRET,   /* looks empty */
} ProtectionKind;

typedef struct {
    char *path; /* absolute; only a PROTECT_NAME may end in a symbolic link, and none has more */
    ProtectionKind kind;
} Protection;

/* `(Protections){0}` is empty. */
typedef struct {
    Share *shares; /* those with a source, outer targets before inner */
    size_t share_count;
    Protection *items;
    size_t count;
    StandIn *stand_ins;
    size_t stand_in_count;
} Protections;

/*
 * Plans for the machine's state and secrets and, `with_shares`, for all that lies in its shares.
 * Whatever the result, call protections_free.
 */
bool protections_plan(Protections *plan, const MachineSpec *machine, bool with_shares, Error *error)
    MUST_USE;

/* Removes the stand-ins too, so the guest must have ended. */
void protections_free(Protections *plan);

/* Protects what an absolute path leads to, if anything, and every folder and link on the way. */
void protections_add(Protections *plan, const char *path, ProtectionKind kind);

/*
 * Makes `path` read-only. Where it is missing and a guest could create it, it gets a stand-in: a
 * file with `contents`, or given NULL a folder.
 */
bool protections_reserve(Protections *plan, const char *path, const char *contents, Error *error)
    MUST_USE;
