/* What a query is made of: finding the logs, and reading each. */
#pragma once

#include "audit/query/query.h"
#include "base/table.h"

typedef struct {
    char *path, *sandbox;
    Microseconds start; /* 0 if it has no first record, or none yet */
    bool is_wanted;     /* by what that record says */
} Source;

typedef struct {
    Source *items;
    size_t count;
} Sources;

/*
 * The logs in `folders`, or those of the filter's `sandbox`, oldest first. Paths that are keys of
 * `known`, which may be NULL, are left out unopened.
 */
bool log_sources_find(const char *const *folders, const Filter *filter, const Table *known,
                      Sources *sources, Error *error) MUST_USE;
void log_sources_free(Sources *sources);
#define AUTO_SOURCES __attribute__((cleanup(log_sources_free)))

typedef struct {
    const Filter *filter;
    const QueryHandler *handler;
    void *context;
    bool follows;
} Query;

typedef struct Scan Scan;

/* Borrows both. */
Scan *scan_open(const Query *query, const char *path) MUST_USE;
void scan_close(Scan *scan);

/*
 * Hands on all that there is for now, and returns whether more may come. If a record is held,
 * lowers `patience` to when it is due.
 */
bool scan_advance(Scan *scan, Microseconds *patience);
