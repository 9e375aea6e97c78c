/* Removing old logs, and the oldest parts of logs, so that what remains still verifies. */
#pragma once

#include "base/clock.h"
#include "trace/key.h"

/* A part goes if it is too old, or to make room. With neither rule, every part goes. */
typedef struct {
    const char *state;
    const Key *key;      /* the private one */
    const char *sandbox; /* only this one's log, or NULL */
    bool by_age, by_size;
    Microseconds older_than;
    uint64_t max_size;
    const char *const *snapshot_parents; /* sandboxes that can still be forked; ends in NULL */
    bool force;                          /* spare only what is being written */
    bool dry_run;
} PruneSpec;

/* What became of one log that a rule reached. */
typedef struct {
    const char *sandbox;
    bool is_whole;
    uint64_t through;   /* else the last `seq` that went, or 0 */
    uint64_t bytes;     /* that went */
    const char *spared; /* why the rest that was reached stays, or NULL */
    bool has_fault;     /* it does not verify */
} Pruning;

typedef void OnPruning(void *context, const Pruning *pruning);

/* It also finishes what a killed prune left. `remaining` gets the bytes of the logs in question. */
bool prune(const PruneSpec *spec, OnPruning *on_pruning, void *context, uint64_t *remaining,
           Error *error) MUST_USE;
