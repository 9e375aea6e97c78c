/* Verifying a state folder: the ledger, and every log that it lists or should list. */
#pragma once

#include "audit/verify/finding.h"
#include "trace/key.h"

/* The finding lasts until the call returns. */
typedef void OnFinding(void *context, const Finding *finding);

/*
 * Reports on the ledger if it is not intact, and then on each log, oldest first, or only on that of
 * `sandbox`. Sandboxes may start and end meanwhile. Fails only when there is nothing to report on.
 */
bool verify_state(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                  void *context, Error *error) MUST_USE;

/* The same, but only on logs that have neither a writer nor an end in the ledger, if any. */
bool verify_abandoned(const char *state, const Key *key, const char *sandbox, OnFinding *on_finding,
                      void *context, Error *error) MUST_USE;
