/* Which of a version's files an entry of an inventory is about, as the qualifiers of a purl. */
#pragma once

#include "policy/packages/package.h"

/* Adds "?" and what tells its file from the others. Nothing if it is about them all. */
void selection_add(const Package *listed, bool has_digests, Buffer *out);

typedef enum {
    SELECTS_OTHER,
    SELECTS_COMPANION, /* clients need it beside the entry's file, whose digests it lacks */
    SELECTS_FILE,
} Selects;

Selects selection_match(View selection, const Package *wanted);
