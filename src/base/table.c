#include "base/table.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"

#define PRIME ((UINT64_C(1) << 61) - 1)

static uint64_t multiply_add(uint64_t hash, uint64_t point, uint32_t word)
{
    unsigned __int128 product = (unsigned __int128)hash * point + word;
    uint64_t folded = (uint64_t)(product & PRIME) + (uint64_t)(product >> 61);
    return (folded & PRIME) + (folded >> 61);
}

/* The key as a polynomial, evaluated at a random point modulo a prime. */
static uint64_t hash_of(View key)
{
    static uint64_t point;
    while (point == 0) {
        random_fill(&point, sizeof point);
        point %= PRIME;
    }
    uint64_t hash = key.length + 1;
    uint32_t word;
    for (; key.length >= sizeof word; key = view_after(key, sizeof word)) {
        memcpy(&word, key.data, sizeof word);
        hash = multiply_add(hash, point, word);
    }
    for (word = 0; key.length > 0; key.length--)
        word = word << 8 | (uint8_t)key.data[key.length - 1];
    return multiply_add(multiply_add(hash, point, word), point, 0);
}

/* The key's slot, or the free one where it would go. */
static TableSlot *find_slot(const Table *table, View key, uint64_t hash)
{
    for (size_t i = hash;; i++) {
        TableSlot *slot = &table->slots[i & (table->capacity - 1)];
        if (!slot->value || (slot->hash == hash && view_equals(slot->key, key)))
            return slot;
    }
}

static void grow(Table *table)
{
    Table old = *table;
    table->capacity = MAX(2 * old.capacity, 8);
    table->slots = allocate(table->capacity, sizeof(TableSlot));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find_slot(table, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *table_get(const Table *table, View key)
{
    return table->count ? find_slot(table, key, hash_of(key))->value : NULL;
}

void table_put(Table *table, View key, void *value)
{
    if (4 * (table->count + 1) > 3 * table->capacity)
        grow(table);
    uint64_t hash = hash_of(key);
    TableSlot *slot = find_slot(table, key, hash);
    table->count += slot->value == NULL;
    *slot = (TableSlot){key, value, hash};
}

void table_remove(Table *table, View key)
{
    TableSlot *slot = table->count ? find_slot(table, key, hash_of(key)) : NULL;
    if (!slot || !slot->value)
        return;
    slot->value = NULL;
    table->count--;
    /* Entries that probed past the hole are placed again. */
    for (size_t i = (size_t)(slot - table->slots) + 1;; i++) {
        TableSlot *next = &table->slots[i & (table->capacity - 1)];
        TableSlot moved = *next;
        if (!moved.value)
            return;
        next->value = NULL;
        *find_slot(table, moved.key, moved.hash) = moved;
    }
}

void *table_next(const Table *table, size_t *position)
{
    while (*position < table->capacity) {
        void *value = table->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void table_free(Table *table)
{
    free(table->slots);
    *table = (Table){0};
}

void table_free_values(Table *table)
{
    for (size_t i = 0; i < table->capacity; i++)
        free(table->slots[i].value);
    table_free(table);
}
