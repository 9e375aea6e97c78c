/* Checking one log: against itself, against the key, and against what the ledger says of it. */
#pragma once

#include "audit/verify/finding.h"
#include "base/json_read.h"
#include "trace/hash.h"
#include "trace/key.h"
#include "trace/timestamp.h"

/* A record that the ledger vouches for. */
typedef struct {
    uint64_t seq; /* 0 where the ledger has no such entry */
    Hash hash;
} Anchor;

typedef struct {
    char *sandbox;
    Anchor start, end;
    Anchor pruned;              /* the last record that `log prune` took from the log's start */
    bool is_removed, had_fault; /* all of it, by `log prune`; and it did not verify then */
    bool running;               /* when the ledger was read */
    TimeText time;              /* of the last entry */
} Expected;

/* The finding borrows `path` and the sandbox's id. */
Finding verify_log(const char *path, const Expected *expected, const Key *key);

/* Whether the signed `record` names one of `keys`. */
bool verify_key_is_known(const JsonValue *record, const Key *keys, Error *error) MUST_USE;
