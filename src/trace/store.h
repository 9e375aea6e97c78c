/* Where a state folder keeps the logs, the ledger and the key. The caller frees each path. */
#pragma once

#include "base/error.h"
#include "base/view.h"

enum {
    STORE_FORMAT = 1,             /* the `v` of every line */
    STORE_LINE_LIMIT = 256 * MIB, /* no longer line is written or read */
};

char *store_key_path(const char *state) MUST_USE;
char *store_ledger_path(const char *state) MUST_USE;

/* STATE/logs; or the folder itself, if logs have been copied straight into it. */
char *store_logs_path(const char *state) MUST_USE;
char *store_log_path(const char *state, const char *sandbox) MUST_USE;
bool store_make_logs(const char *state, Error *error) MUST_USE;

/* Whether `id` can name a sandbox: it is then safe in a path, in JSON and on a terminal. */
bool store_is_sandbox_id(View id);

typedef struct {
    char **ids;
    size_t count;
} Sandboxes;

/* The sandboxes that have a log, by name. A state folder that does not exist has none. */
bool store_list(const char *state, Sandboxes *sandboxes, Error *error) MUST_USE;
void sandboxes_free(Sandboxes *sandboxes);
#define AUTO_SANDBOXES __attribute__((cleanup(sandboxes_free)))

/*
 * A log's parts are known by the `seq` of their first records. Part 1 is the log's own path, and
 * stays for as long as any other; those lie in SANDBOX.parts beside it. None is ever renamed.
 */
typedef struct {
    uint64_t *firsts; /* rising, from 1 */
    size_t count;
} Parts;

char *store_parts_path(const char *log_path) MUST_USE;
char *store_part_path(const char *log_path, uint64_t first) MUST_USE;
bool store_list_parts(const char *log_path, Parts *parts, Error *error) MUST_USE;
void parts_free(Parts *parts);
#define AUTO_PARTS __attribute__((cleanup(parts_free)))

/* Whether the log's writer is alive. It holds a lock on the first part for as long. */
bool store_is_being_written(const char *path);

/*
 * Keeps pruning (LOCK_EX) and verifying (LOCK_SH) apart, until the descriptor is closed. Writers
 * never wait for it. It is -1 if there are no logs, or they cannot be read.
 */
int store_lock_logs(const char *state, int kind) MUST_USE;
