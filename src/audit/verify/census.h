/* What the ledger and the folder say of each sandbox, at one moment. */
#pragma once

#include "audit/verify/verify_log.h"
#include "base/table.h"

/* `(Census){0}` is empty. */
typedef struct {
    Table by_id;
    Expected **in_order; /* as the ledger has them, and then those that it lacks */
    size_t count;
} Census;

/*
 * `ledger` comes with the ledger's path, and gets its first fault. With no `key`, every entry is
 * believed. A caller that goes on to read the logs holds store_lock_logs from before this.
 */
bool census_take(Census *census, const char *state, const Key *key, Finding *ledger, Error *error)
    MUST_USE;
void census_free(Census *census);
#define AUTO_CENSUS __attribute__((cleanup(census_free)))
