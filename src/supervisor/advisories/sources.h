/* The files that hold a policy's advisories, and a fingerprint that changes with any of them. */
#pragma once

#include "base/clock.h"
#include "policy/packages/advisories/advisories.h"
#include "trace/hash.h"

/* `(AdvisorySources){0}` is empty. */
typedef struct {
    const AdvisoryRule *rule;
    Buffer files; /* for advisory_sources_next */
    size_t zip_count;
    uint64_t size;
    Hash name;            /* of the rule's paths */
    Hash fingerprint;     /* of the files, and of this program, which decides what they mean */
    Microseconds settled; /* by clock_wall: any change from then on gives another fingerprint */
} AdvisorySources;

typedef struct {
    size_t source; /* which of the rule's paths led to it */
    const char *path;
    bool is_zip;
} AdvisoryFile;

/* Opens no file. `progress` is told how many entries of folders have been seen so far. */
bool advisory_sources_list(AdvisorySources *sources, const AdvisoryRule *rule,
                           void (*progress)(void *context, size_t entries), void *context,
                           Error *error) MUST_USE;
void advisory_sources_free(AdvisorySources *sources);

/* Start with `rest` as a view of `files`. */
bool advisory_sources_next(View *rest, AdvisoryFile *file);

/* Whether a path inside a folder or a zip is a record's: named *.json, and not hidden. */
bool advisory_is_record_name(View path);
