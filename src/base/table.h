/*
 * A hash table from bytes to pointers. `(Table){0}` is empty. Keys are borrowed, and must last as
 * long as their entries. The hash has a random key, so a guest cannot choose names that collide.
 */
#pragma once

#include "base/view.h"

typedef struct {
    View key;
    void *value; /* NULL in a free slot */
    uint64_t hash;
} TableSlot;

typedef struct {
    TableSlot *slots;
    size_t count, capacity;
} Table;

/* NULL when the key is absent. */
void *table_get(const Table *table, View key);

/* Adds or replaces. `value` is not NULL. */
void table_put(Table *table, View key, void *value);
void table_remove(Table *table, View key);

/* The next value in no set order, or NULL. Start `position` at 0, and change nothing meanwhile. */
void *table_next(const Table *table, size_t *position);

/* Frees neither keys nor values. */
void table_free(Table *table);

/* Also gives each value to `free`. */
void table_free_values(Table *table);
