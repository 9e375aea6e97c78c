/* The formats that an inventory reads. Adding one is a file, and a row in lock_file.c. */
#pragma once

#include "base/json_read.h"
#include "policy/packages/locks/digest.h"
#include "policy/packages/locks/inventory.h"

typedef struct {
    Inventory *inventory;
    const Surroundings *surroundings;
    const char *path;
    View text;   /* with no byte order mark, NUL or merge conflict */
    size_t line; /* where a failure lies, or 0 */
} LockFile;

bool read_cargo_lock(LockFile *file, Error *error) MUST_USE;
bool read_cyclonedx(LockFile *file, Error *error) MUST_USE;
bool read_go_sum(LockFile *file, Error *error) MUST_USE;
bool read_npm_lock(LockFile *file, Error *error) MUST_USE;
bool read_pnpm_lock(LockFile *file, Error *error) MUST_USE;
bool read_requirements(LockFile *file, Error *error) MUST_USE;

/* Reads `file->path` into `storage`, and sets `file->text`. A failure names the file. */
bool lock_file_open(LockFile *file, Buffer *storage, Error *error) MUST_USE;

/* Puts the file and the line before the message. */
bool lock_file_fail(const LockFile *file, Error *error);

/* Takes the next line off `rest`, without its end, and counts it. */
bool lock_file_next_line(LockFile *file, View *rest, View *line);

/* Lists every file of a version. */
bool lock_file_add(LockFile *file, const Ecosystem *ecosystem, View name, View version,
                   const Digests *digests, Error *error) MUST_USE;

/* A failure has its line. */
const JsonValue *lock_file_read_json(LockFile *file, JsonTree *tree, Error *error) MUST_USE;

/* Sets the line to that of `value`, and returns false. */
bool lock_file_blame(LockFile *file, const JsonValue *root, const JsonValue *value);

/* Whether a registry could have a package of this name and version. */
bool inventory_can_hold(const Package *package);

/* Lists the files of a version that its qualifiers select. `digests` is a list: see digest.h. */
bool inventory_add(Inventory *inventory, const Package *package, View digests, Error *error)
    MUST_USE;
void inventory_note_file(Inventory *inventory, View path);
