#include "proxy/cache.h"

CacheEntry *cache_find(const Cache *cache, View key, Microseconds now)
{
    CacheEntry *entry = table_get(&cache->table, key);
    return entry && now < entry->expiry ? entry : NULL;
}

void cache_touch(Cache *cache, CacheEntry *entry)
{
    TAILQ_REMOVE(&cache->entries, entry, link);
    TAILQ_INSERT_TAIL(&cache->entries, entry, link);
}

static void forget(Cache *cache, CacheEntry *entry)
{
    table_remove(&cache->table, entry->key);
    TAILQ_REMOVE(&cache->entries, entry, link);
    cache->size -= entry->size;
    entry->forget(entry);
}

void cache_put(Cache *cache, CacheEntry *entry, size_t size, size_t limit, Microseconds now)
{
    CacheEntry *old = table_get(&cache->table, entry->key);
    if (old)
        forget(cache, old);
    while ((old = TAILQ_FIRST(&cache->entries)) &&
           (old->expiry <= now || cache->size + size > limit))
        forget(cache, old);
    if (!old)
        TAILQ_INIT(&cache->entries);
    TAILQ_INSERT_TAIL(&cache->entries, entry, link);
    table_put(&cache->table, entry->key, entry);
    entry->size = size;
    cache->size += size;
}

void cache_sift(Cache *cache, bool (*stays)(CacheEntry *entry, void *context), void *context)
{
    for (CacheEntry *entry = TAILQ_FIRST(&cache->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (!stays || !stays(entry, context))
            forget(cache, entry);
    }
}

void cache_free(Cache *cache)
{
    cache_sift(cache, NULL, NULL);
    table_free(&cache->table);
}
