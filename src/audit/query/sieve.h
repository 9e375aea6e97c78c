/* A filter, as it is applied to the records of one log. Set `filter`, and zero the rest. */
#pragma once

#include "audit/query/query.h"
#include "base/table.h"

typedef struct {
    const Filter *filter;
    Table chosen; /* the requests whose host, package and credential were wanted */
} Sieve;

/* Without parsing it: false only for a record that sieve_passes would refuse. */
bool sieve_may_pass(const Sieve *sieve, const Match *match);

/* Sets `matches`. It must see every record that sieve_may_pass does not rule out. */
bool sieve_passes(Sieve *sieve, Match *match);

void sieve_free(Sieve *sieve);
