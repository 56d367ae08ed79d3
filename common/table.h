/* A hash table from byte strings to pointers. It borrows keys and values, and is not locked.
 * A zeroed table is empty. */
#pragma once

#include "common/buf.h"

struct table_slot {
    struct bytes key;
    uint64_t hash;
    void *value; /* NULL in a free slot. */
};

struct table {
    struct table_slot *slots;
    size_t count, capacity;
};

void *table_get(const struct table *table, struct bytes key);       /* NULL if absent. */
void table_put(struct table *table, struct bytes key, void *value); /* `value` is not NULL. */
void *table_remove(struct table *table, struct bytes key);          /* Returns the old value. */
/* Returns each value in turn, in no order, then NULL. Start with *cursor at 0. */
void *table_next(const struct table *table, size_t *cursor);
void table_release(struct table *table);
