/* Things that are remembered for a while, in bounded memory. The oldest make room. */
#pragma once

#include <sys/queue.h>

#include "base/clock.h"
#include "base/table.h"

/* Part of what is remembered. The owner fills in the first three. */
typedef struct CacheEntry {
    View key;
    Microseconds expiry;
    void (*forget)(struct CacheEntry *entry); /* once it is out of the cache */
    size_t size;
    TAILQ_ENTRY(CacheEntry) link;
} CacheEntry;

/* `(Cache){0}` is empty. */
typedef struct {
    Table table;
    TAILQ_HEAD(, CacheEntry) entries; /* the oldest first */
    size_t size;
} Cache;

/* NULL when the key is absent or has expired. */
CacheEntry *cache_find(const Cache *cache, View key, Microseconds now);

/* Makes it the newest. */
void cache_touch(Cache *cache, CacheEntry *entry);

/* Forgets each entry for which `stays` is false, or all if it is NULL. */
void cache_sift(Cache *cache, bool (*stays)(CacheEntry *entry, void *context), void *context);

/* Replaces the entry of that key, even itself, and forgets others until all fit in `limit`. */
void cache_put(Cache *cache, CacheEntry *entry, size_t size, size_t limit, Microseconds now);
void cache_free(Cache *cache);
