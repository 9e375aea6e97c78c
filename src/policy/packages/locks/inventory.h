/*
 * What `packages.only` lists: the packages of lock files and SBOMs, with their digests. It copies
 * all that it is given. After a failure it holds a part of the file, and is fit only to be freed.
 */
#pragma once

#include "base/body_filter.h"
#include "policy/packages/package.h"
#include "policy/surroundings.h"

typedef struct Inventory Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);

/* Adds a lock file or an SBOM, and what it includes. A failure names the file and the cause. */
bool inventory_read(Inventory *inventory, const char *path, const Surroundings *surroundings,
                    Error *error) MUST_USE;

/* Every file that was read, by its absolute path; ends in NULL. */
const char *const *inventory_files(const Inventory *inventory);

/* As lines of text, for a policy's resolved text, and back. */
void inventory_export(const Inventory *inventory, Buffer *out);
bool inventory_import(Inventory *inventory, View text, Error *error) MUST_USE;

/* Where the version is absent, whether it lists any. */
bool inventory_lists(const Inventory *inventory, const Package *package);

/* Adds the versions of the package that it lists, parted by ", ". */
void inventory_add_versions(const Inventory *inventory, const Package *package, Buffer *out);

/* Adds the digests that it lists for the file, as digest.h has them. */
void inventory_add_digests(const Inventory *inventory, const Package *package, Buffer *list);

/*
 * A filter that takes the package's file, adds nothing, and fails at the end unless the file has a
 * listed digest. NULL where none is listed.
 */
BodyFilter *inventory_check_digest(const Inventory *inventory, const Package *package);
