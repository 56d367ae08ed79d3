/* Entries. A record is the number of blobs, their keys, and the caller's value. */
#include "storage/store/internal.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void add_key(struct buf *name, struct entry_key key)
{
    buf_add_char(name, KEY_ENTRY);
    buf_add(name, key.hash, HASH_SIZE);
    buf_add_text(name, key.scope);
}

struct search {
    bool is_use;
    struct buf record;
    struct bytes value;       /* In `record`. */
    struct store *damaged_in; /* Set if the file of the blob `damaged` has the wrong size. */
    struct digest damaged;
};

/* Damage is announced here, when the caller's locks are gone. */
static void search_release(struct search *search)
{
    buf_release(&search->record);
    if (search->damaged_in)
        blob_drop_wrong_size(search->damaged_in, &search->damaged);
}

/* Reads the record, and checks its blobs. */
static bool find(struct store *store, struct bytes name, struct search *search)
{
    struct item item;
    uint32_t count = 0;
    struct buf *record = &search->record;
    struct bytes *value = &search->value;
    if (!memtable_find(&store->memtable, name, &item, record) || record->size < sizeof count)
        return false;
    memcpy(&count, record->data, sizeof count);
    *value = (struct bytes){record->data + sizeof count, record->size - sizeof count};
    for (count = le32toh(count); count; count--) {
        struct bytes key = {value->data, sizeof(struct blob_key)};
        struct digest digest;
        if (value->size < key.size || !blob_key_read(key, &digest))
            return false;
        enum blob_state state = blob_look(store, &digest, search->is_use);
        if (state == BLOB_WRONG_SIZE) {
            search->damaged_in = store;
            search->damaged = digest;
        }
        if (state != BLOB_PRESENT)
            return false;
        *value = (struct bytes){value->data + key.size, value->size - key.size};
    }
    if (search->is_use)
        memtable_touch(&store->memtable, name, item);
    return true;
}

static bool get(struct store *store, struct entry_key key, bool is_use, struct arena *arena,
                struct bytes *value)
{
    AUTO(buf) name = {0};
    AUTO(search) search = {.is_use = is_use};
    add_key(&name, key);
    if (!find(store, buf_bytes(&name), &search))
        return false;
    *value =
        (struct bytes){arena_copy(arena, search.value.data, search.value.size), search.value.size};
    return true;
}

bool store_get(struct store *store, struct entry_key key, struct arena *arena, struct bytes *value)
{
    return get(store, key, true, arena, value);
}

bool store_peek(struct store *store, struct entry_key key, struct arena *arena, struct bytes *value)
{
    return get(store, key, false, arena, value);
}

void store_remove(struct store *store, struct entry_key key)
{
    if (strlen(key.scope) > STORE_MAX_SCOPE)
        return;
    AUTO(buf) name = {0};
    add_key(&name, key);
    HOLD(&store->entry_lock);
    memtable_remove(&store->memtable, buf_bytes(&name));
}

static bool make_record(struct store *store, struct bytes value, const struct digests *blobs,
                        struct buf *record, struct error *err)
{
    uint32_t count = htole32((uint32_t)blobs->count);
    buf_add(record, &count, sizeof count);
    EACH (digest, blobs) {
        if (!store_has(store, digest))
            return FAIL(err, ERR_NOT_FOUND, "the blob %s/%" PRIu64 " is not in the store",
                        digest_hex(digest).text, digest->size);
        struct blob_key key = blob_key_of(digest);
        buf_add(record, key.data, sizeof key.data);
    }
    buf_add(record, value.data, value.size);
    return true;
}

bool store_put(struct store *store, struct entry_key key, struct bytes value,
               const struct digests *blobs, store_replace_fn *replace, void *context,
               struct error *err)
{
    if (strlen(key.scope) > STORE_MAX_SCOPE)
        return FAIL(err, ERR_LIMIT, "a scope's name is longer than %d bytes", STORE_MAX_SCOPE);
    AUTO(buf) name = {0};
    AUTO(buf) record = {0};
    AUTO(search) old = {.is_use = true};
    add_key(&name, key);
    if (!memtable_has_room(&store->memtable, err) ||
        !make_record(store, value, blobs, &record, err))
        return false;
    HOLD(&store->entry_lock);
    if (!replace || !find(store, buf_bytes(&name), &old) || replace(context, old.value))
        memtable_put(&store->memtable, buf_bytes(&name), record.size, buf_bytes(&record));
    return true;
}

struct listed_entries store_list(struct store *store, const char *scope, struct arena *arena)
{
    AUTO(buf) text = {0};
    uint64_t mark =
        store_get_state(store, USES_STATE, &text) ? strtoull(buf_text(&text), NULL, 10) : 0;
    store_sync(store);
    struct aged_items all = index_oldest(store->index, arena, SIZE_MAX);
    struct listed_entries listed = {0};
    for (size_t i = all.count; i--;) {
        struct bytes key = all.items[i].key;
        if (key.data[0] == KEY_ENTRY && key.size == 1 + HASH_SIZE + strlen(scope) &&
            memcmp(key.data + 1 + HASH_SIZE, scope, strlen(scope)) == 0)
            PUSH(arena, &listed,
                 (struct listed_entry){(const uint8_t *)key.data + 1,
                                       all.items[i].item.used > mark});
    }
    return listed;
}

void store_forget_uses(struct store *store)
{
    AUTO_FREE char *text = xprintf("%" PRIu64, memtable_mark(&store->memtable, 0));
    store_put_state(store, USES_STATE, bytes_of(text));
}
