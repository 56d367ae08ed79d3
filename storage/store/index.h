/* The tables of a store's database: what it holds, in order of last use. */
#pragma once

#include "common/table.h"
#include "storage/database/database.h"

enum index_table {
    INDEX_META,
    INDEX_ITEMS,
    INDEX_VALUES,
    INDEX_ORDER,
};

extern const struct schema INDEX_SCHEMA;

/* The first byte of a key. */
enum key_type {
    KEY_BLOB = 'b',
    KEY_ENTRY = 'e',
    KEY_STATE = 's', /* Outside the order of use, and so never evicted. */
};

struct item {
    uint64_t used; /* The store's clock at the last use. No two items have the same. */
    uint64_t size; /* Bytes stored. */
};

enum change_type {
    CHANGE_PUT,
    CHANGE_TOUCH,
    CHANGE_REMOVE,
};

struct change {
    enum change_type type;
    struct item item;
    struct bytes key, value;
};

struct index_totals {
    uint64_t size, entries, blobs, clock;
};

struct aged_item {
    struct bytes key;
    struct item item;
};

struct aged_items {
    struct aged_item *items;
    size_t count, capacity;
};

/* `value` may be NULL. */
bool index_find(struct database *index, struct bytes key, struct item *item, struct buf *value);
/* Applies a table of `struct change` in one synced transaction. */
MUST_CHECK bool index_apply(struct database *index, const struct table *changes, struct error *err);
struct index_totals index_totals(struct database *index);
/* Up to `count` items, least recently used first. */
struct aged_items index_oldest(struct database *index, struct arena *arena, size_t count);

/* What an item counts towards the size limit: its bytes and what the disk spends on keeping
 * them. */
uint64_t index_cost(struct bytes key, uint64_t size);
