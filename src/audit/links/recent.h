/* Values by number, of which the most recently used are kept. Set `budget`, and zero the rest. */
#pragma once

#include <sys/queue.h>

#include "base/view.h"

typedef struct {
    size_t budget; /* in bytes, with the bookkeeping */
    size_t size, count;
    struct RecentEntry **buckets;
    unsigned bucket_bits;
    uint64_t salt;
    TAILQ_HEAD(, RecentEntry) entries; /* the longest unused is first */
} Recent;

/* Zeroed room for a value, in place of any that has the key. A value lasts until the next put. */
void *recent_put(Recent *recent, uint64_t key, size_t size) MUST_USE;

/* NULL if it is absent or forgotten. */
void *recent_get(Recent *recent, uint64_t key);

void recent_clear(Recent *recent);

/* Copies `text` to `*room`, which it moves on: for texts that lie behind a value. */
View recent_keep(char **room, View text);
