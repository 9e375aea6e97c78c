/* One log as it lies on disk: its parts, with their sizes and ages, and taking parts away. */
#pragma once

#include "audit/verify/verify_log.h"

typedef struct {
    uint64_t first; /* `seq` */
    uint64_t size;
    Hash hash;     /* of its last whole line */
    TimeText time; /* of that line, and never before an earlier part's */
} Part;

typedef struct {
    char *path;
    Part *parts; /* at least one, which is empty if the log is gone */
    size_t count;
    bool exists;
    uint64_t opening; /* bytes of the first part that stay for as long as any part does */
    char *parent;     /* the sandbox that it was forked from; else empty, or NULL */
} Holding;

/* It can be freed whether or not this succeeds. */
bool holding_read(Holding *holding, const char *state, const Expected *expected, Error *error)
    MUST_USE;
void holding_free(Holding *holding);

/* What removing the oldest `count` parts frees, and doing so. */
uint64_t holding_size(const Holding *holding, size_t count);
bool holding_remove(const Holding *holding, size_t count, Error *error) MUST_USE;
