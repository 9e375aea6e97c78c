/*
 * Indexes of advisories, kept in STATE/advisories under the fingerprint of their sources. A file
 * there never changes, so any number of runs can use the folder at once.
 */
#pragma once

#include "supervisor/advisories/sources.h"

/* A descriptor for reading, or -1 if there is no sound index of the sources as they are now. */
int advisory_cache_find(const char *state, const AdvisorySources *sources);

/* Returns the same. Removes the sources' older indexes, and any that is unused for a month. */
int advisory_cache_store(const char *state, const AdvisorySources *sources, View index,
                         Error *error);

/* A descriptor of the index that is kept nowhere. */
int advisory_cache_bypass(View index, Error *error);
