#include "storage/store/index.h"

#include <endian.h>
#include <string.h>

enum {
    DISK_BLOCK = 4096,
    RECORD_OVERHEAD = 192,
};

const struct schema INDEX_SCHEMA = {
    4, {{"meta", false}, {"items", false}, {"values", false}, {"order", true}}};

static bool get_numbers(struct transaction *txn, size_t table, struct bytes key, uint64_t *numbers,
                        size_t count)
{
    struct bytes payload;
    if (!txn_get(txn, table, key, &payload) || payload.size != count * sizeof *numbers)
        return false;
    memcpy(numbers, payload.data, payload.size);
    for (size_t i = 0; i < count; i++)
        numbers[i] = le64toh(numbers[i]);
    return true;
}

static bool get_item(struct transaction *txn, struct bytes key, struct item *item)
{
    uint64_t numbers[2];
    if (!get_numbers(txn, INDEX_ITEMS, key, numbers, COUNT(numbers)))
        return false;
    *item = (struct item){numbers[0], numbers[1]};
    return true;
}

static void get_totals(struct transaction *txn, void *context)
{
    uint64_t numbers[4];
    if (get_numbers(txn, INDEX_META, bytes_of("totals"), numbers, COUNT(numbers)))
        *(struct index_totals *)context =
            (struct index_totals){numbers[0], numbers[1], numbers[2], numbers[3]};
}

static void put_totals(struct transaction *txn, const struct index_totals *totals)
{
    uint64_t numbers[] = {htole64(totals->size), htole64(totals->entries), htole64(totals->blobs),
                          htole64(totals->clock)};
    txn_put(txn, INDEX_META, bytes_of("totals"), BYTES_IN(numbers));
}

struct lookup {
    struct bytes key;
    struct item *item;
    struct buf *value;
    bool found;
};

static void look_up(struct transaction *txn, void *context)
{
    struct lookup *lookup = context;
    struct bytes payload;
    if (!(lookup->found = get_item(txn, lookup->key, lookup->item)) || !lookup->value)
        return;
    if (txn_get(txn, INDEX_VALUES, lookup->key, &payload))
        buf_add(lookup->value, payload.data, payload.size);
    else
        txn_set_damage(txn, "a record has no value");
}

bool index_find(struct database *index, struct bytes key, struct item *item, struct buf *value)
{
    struct lookup lookup = {key, item, value, false};
    return database_read(index, look_up, &lookup) && lookup.found;
}

struct index_totals index_totals(struct database *index)
{
    struct index_totals totals = {0};
    return database_read(index, get_totals, &totals) ? totals : (struct index_totals){0};
}

struct listing {
    struct transaction *txn;
    struct arena *arena;
    size_t count;
    struct aged_items oldest;
};

/* This table has no checksums. Its rows are checked against the items that they name. */
static bool take_aged(void *context, struct bytes used, struct bytes key)
{
    struct listing *listing = context;
    struct aged_item aged;
    if (!key.size || !get_item(listing->txn, key, &aged.item) ||
        !bytes_equal(used, BYTES_IN((uint64_t){htobe64(aged.item.used)}))) {
        txn_set_damage(listing->txn, "the order of use does not match the records");
        return false;
    }
    aged.key = (struct bytes){arena_copy(listing->arena, key.data, key.size), key.size};
    PUSH(listing->arena, &listing->oldest, aged);
    return listing->oldest.count < listing->count;
}

static void list_oldest(struct transaction *txn, void *context)
{
    struct listing *listing = context;
    listing->txn = txn;
    txn_scan(txn, INDEX_ORDER, (struct bytes){0}, false, take_aged, listing);
}

struct aged_items index_oldest(struct database *index, struct arena *arena, size_t count)
{
    struct listing listing = {.arena = arena, .count = count};
    return database_read(index, list_oldest, &listing) ? listing.oldest : (struct aged_items){0};
}

uint64_t index_cost(struct bytes key, uint64_t size)
{
    if (key.data[0] == KEY_BLOB)
        return (size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK + RECORD_OVERHEAD;
    return key.data[0] == KEY_ENTRY ? size + RECORD_OVERHEAD : 0;
}

static uint64_t less(uint64_t total, uint64_t part)
{
    return total > part ? total - part : 0;
}

static void count_out(struct transaction *txn, struct bytes key, struct item item,
                      struct index_totals *totals)
{
    if (key.data[0] == KEY_STATE)
        return;
    totals->size = less(totals->size, index_cost(key, item.size));
    totals->entries = less(totals->entries, key.data[0] == KEY_ENTRY);
    totals->blobs = less(totals->blobs, key.data[0] == KEY_BLOB);
    uint64_t used = htobe64(item.used);
    txn_remove(txn, INDEX_ORDER, BYTES_IN(used));
}

static void put_item(struct transaction *txn, struct bytes key, struct item item,
                     struct index_totals *totals)
{
    uint64_t numbers[] = {htole64(item.used), htole64(item.size)}, used = htobe64(item.used);
    txn_put(txn, INDEX_ITEMS, key, BYTES_IN(numbers));
    if (key.data[0] == KEY_STATE)
        return;
    totals->size += index_cost(key, item.size);
    totals->entries += key.data[0] == KEY_ENTRY;
    totals->blobs += key.data[0] == KEY_BLOB;
    if (totals->clock < item.used)
        totals->clock = item.used;
    txn_put(txn, INDEX_ORDER, BYTES_IN(used), key);
}

static void apply(struct transaction *txn, const struct change *change, struct index_totals *totals)
{
    struct item old = {0};
    bool existed = get_item(txn, change->key, &old);
    if (existed)
        count_out(txn, change->key, old, totals);
    switch (change->type) {
    case CHANGE_TOUCH:
        old.used = change->item.used;
        if (existed)
            put_item(txn, change->key, old, totals);
        break;
    case CHANGE_PUT:
        if (change->key.data[0] != KEY_BLOB)
            txn_put(txn, INDEX_VALUES, change->key, change->value);
        put_item(txn, change->key, change->item, totals);
        break;
    case CHANGE_REMOVE:
        txn_remove(txn, INDEX_VALUES, change->key);
        txn_remove(txn, INDEX_ITEMS, change->key);
        break;
    }
}

static void apply_all(struct transaction *txn, void *changes)
{
    struct index_totals totals = {0};
    get_totals(txn, &totals);
    size_t cursor = 0;
    for (const struct change *change; (change = table_next(changes, &cursor));)
        apply(txn, change, &totals);
    put_totals(txn, &totals);
}

bool index_apply(struct database *index, const struct table *changes, struct error *err)
{
    return database_write(index, apply_all, (void *)changes, err);
}
