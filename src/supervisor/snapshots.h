/*
 * The store of snapshots, STATE/snapshots/ID/, whose format docs/reference/sandboxes.md describes.
 * A snapshot gets its name only when it is whole and on disk, and loses it before any of it is
 * removed.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "base/json_read.h"

enum { SNAPSHOT_FORMAT = 1 };

/* It owns all that it points to. */
typedef struct Snapshot {
    char *id;
    char *machine; /* the folder that the isolation filled */
    char *budgets; /* the file that its family's sidecars count in */

    char *parent; /* the sandbox that it was taken of */
    uint64_t parent_seq;
    View parent_hash; /* of that record of the parent's log */
    char *isolation;
    char *image; /* its digest, or NULL */
    bool has_memory;
    bool is_set_up;           /* the guest surely has the files that its policy calls for */
    View policy;              /* resolved */
    const JsonValue *options; /* the create's members that a fork inherits */
    const JsonValue *identity;
    const JsonValue *hidden; /* paths of secrets' files */

    const JsonValue *root;
    JsonTree tree;
    int lock;
} Snapshot;

/* It cannot be removed while it is open. errno is ENOENT only if there is none of that id. */
Snapshot *snapshot_open(const char *state, const char *id, Error *error);
void snapshot_close(Snapshot *snapshot); /* takes NULL */

/* As GET /v1/snapshots/ID shows it. */
void snapshot_describe(const Snapshot *snapshot, Json *json);

/* Adds an array of them all, oldest first. One that cannot be read has only `id` and `error`. */
bool snapshots_describe(const char *state, Json *json, Error *error) MUST_USE;

/* errno is ENOENT if there is none of that id, and EWOULDBLOCK if it is open. */
bool snapshot_remove(const char *state, const char *id, Error *error) MUST_USE;

/* Removes what killed processes had not finished making or removing. */
void snapshots_clear_leftovers(const char *state);

/* A snapshot that is being made. */
typedef struct {
    char *id;
    char *machine; /* an empty folder, for the isolation to fill */

    char *state, *folder;
    bool is_passing;
    int lock;
} Draft;

typedef struct {
    const char *parent;
    uint64_t parent_seq;
    View parent_hash;
    const char *isolation;
    const char *image; /* may be NULL */
    bool has_memory, is_set_up;
    View policy;
    View options, labels, identity; /* JSON objects */
    const char *const *hidden;      /* ends in NULL, or is NULL */
    const char *budgets;            /* the path of the family's file, which gets another link */
} SnapshotFacts;

/* A passing snapshot serves one fork. It is neither synced nor listed; closed, it is a leftover. */
Draft *snapshot_begin(const char *state, bool is_passing, Error *error);
Snapshot *snapshot_commit(Draft *draft, const SnapshotFacts *facts, Error *error);

/* Removes it, unless it was committed. Takes NULL. */
void draft_free(Draft *draft);
