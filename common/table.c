#include "common/table.h"

#include <stdlib.h>
#include <xxhash.h>

static struct table_slot *find(const struct table *table, struct bytes key, uint64_t hash)
{
    size_t mask = table->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct table_slot *slot = &table->slots[i];
        if (!slot->value || (slot->hash == hash && bytes_equal(slot->key, key)))
            return slot;
    }
}

/* A small table spends room to save time, and a large one the other way round. */
static bool is_large(const struct table *table)
{
    return table->capacity >= 1 << 16;
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = !old.capacity ? 64 : old.capacity * (is_large(table) ? 2 : 4);
    table->slots = xcalloc(table->capacity, sizeof *table->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(table, old.slots[i].key, old.slots[i].hash) = old.slots[i];
    free(old.slots);
}

void *table_get(const struct table *table, struct bytes key)
{
    return table->count ? find(table, key, XXH3_64bits(key.data, key.size))->value : NULL;
}

void table_put(struct table *table, struct bytes key, void *value)
{
    if (table->count * 4 >= table->capacity * (is_large(table) ? 3 : 2))
        grow(table);
    uint64_t hash = XXH3_64bits(key.data, key.size);
    struct table_slot *slot = find(table, key, hash);
    table->count += !slot->value;
    *slot = (struct table_slot){key, hash, value};
}

void *table_remove(struct table *table, struct bytes key)
{
    if (!table->count)
        return NULL;
    struct table_slot *slot = find(table, key, XXH3_64bits(key.data, key.size));
    void *value = slot->value;
    if (!value)
        return NULL;
    slot->value = NULL;
    table->count--;

    /* The rest of the run may have probed past the freed slot: place it again. */
    size_t mask = table->capacity - 1;
    for (size_t i = (size_t)(slot - table->slots + 1) & mask; table->slots[i].value;
         i = (i + 1) & mask) {
        struct table_slot moved = table->slots[i];
        table->slots[i].value = NULL;
        *find(table, moved.key, moved.hash) = moved;
    }
    return value;
}

void *table_next(const struct table *table, size_t *cursor)
{
    while (*cursor < table->capacity) {
        void *value = table->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void table_release(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}
