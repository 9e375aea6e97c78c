/* What verification has to say about one file. */
#pragma once

#include "trace/log.h"

typedef enum {
    FINDING_INTACT,
    FINDING_RUNNING, /* intact so far, and still being written */
    FINDING_CUT,     /* intact as far as it goes, but its writer did not live to finish it */
    FINDING_DAMAGED,
    FINDING_PRUNED, /* all of it was removed, and the ledger says so */
    FINDING_KINDS,
} FindingKind;

typedef struct {
    FindingKind kind;
    const char *path;
    const char *sandbox; /* NULL for the ledger */
    uint64_t line;    /* the first bad or missing one, or 0; in a log, also the `seq` due there */
    uint64_t part;    /* of a log: the one that has that line */
    uint64_t pruned;  /* records that `log prune` took from its start */
    bool had_fault;   /* a pruned log did not verify when it was removed */
    uint64_t records; /* in a log that is intact */
    char cause[sizeof(Error)]; /* an intact log has one only if it was recovered */

    /* Of a log that is sound as far as it goes, but that the ledger has no end for. */
    LogTail tail;
    uint64_t signed_records;
} Finding;

/* Returns false, for `return found(...)`. */
bool found(Finding *finding, FindingKind kind, uint64_t line, const char *format, ...)
    PRINTF_LIKE(4);

/* One word, in capitals for a fault. */
const char *finding_label(const Finding *finding);
bool finding_is_fault(const Finding *finding);
