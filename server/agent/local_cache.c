#include "server/agent/local_cache.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/wire/frame.h"

#include <inttypes.h>
#include <stdlib.h>
#include <zstd.h>

#define SCOPE "local"
#define LIMIT_STATE "max_size"
#define DEFAULT_MAX_SIZE (UINT64_C(10) << 30)

enum {
    COMPRESSED_VERSION = 2, /* As a first byte, which no protobuf message can have. */
    COMPRESS_FROM = 4096
};

/* Pointers and compile records list thousands of paths. So does a local manifest, but each hit
 * would have to unpack that. */
static struct bytes value_of(struct arena *arena, const Local__Entry *entry)
{
    struct bytes plain = message_bytes(arena, &entry->base);
    if (entry->kind == LOCAL__KIND__KIND_LOCAL || plain.size < COMPRESS_FROM)
        return plain;
    char *value = arena_alloc(arena, plain.size);
    value[0] = COMPRESSED_VERSION;
    size_t size = ZSTD_compress(value + 1, plain.size - 1, plain.data, plain.size, 1);
    return ZSTD_isError(size) ? plain : (struct bytes){value, size + 1};
}

static Local__Entry *entry_in(struct arena *arena, struct bytes value)
{
    if (!value.size || value.data[0] != COMPRESSED_VERSION)
        return message_unpack(arena, &local__entry__descriptor, value, NULL);
    unsigned long long size = ZSTD_getFrameContentSize(value.data + 1, value.size - 1);
    AUTO_FREE char *plain = size <= FRAME_MAX_SIZE ? xmalloc(size + 1) : NULL;
    return plain && ZSTD_decompress(plain, size, value.data + 1, value.size - 1) == size
               ? message_unpack(arena, &local__entry__descriptor, (struct bytes){plain, size}, NULL)
               : NULL;
}

bool local_cache_open(struct local_cache *cache, const char *dir, struct error *err)
{
    if (!(cache->store = store_open(dir, 0, err)))
        return false;
    /* The limit is remembered: the default must not shrink a store that was allowed more. */
    AUTO(buf) limit = {0};
    store_set_limit(cache->store, store_get_state(cache->store, LIMIT_STATE, &limit)
                                      ? strtoull(buf_text(&limit), NULL, 10)
                                      : DEFAULT_MAX_SIZE);
    tombstones_load(cache);
    return true;
}

void local_cache_set_limit(struct local_cache *cache, uint64_t max_size)
{
    if (max_size == store_usage(cache->store).max_size)
        return;
    AUTO_FREE char *text = xprintf("%" PRIu64, max_size);
    store_put_state(cache->store, LIMIT_STATE, bytes_of(text));
    store_set_limit(cache->store, max_size);
}

Local__Entry *local_cache_get(struct local_cache *cache, const uint8_t *key, struct arena *arena)
{
    struct bytes value;
    if (!store_get(cache->store, (struct entry_key){key, SCOPE}, arena, &value))
        return NULL;
    Local__Entry *entry = entry_in(arena, value);
    if (entry && !tombstones_cover(cache, entry))
        return entry;
    local_cache_remove(cache, key);
    return NULL;
}

Local__Entry *local_cache_peek(struct local_cache *cache, const uint8_t *key, struct arena *arena)
{
    struct bytes value;
    Local__Entry *entry = store_peek(cache->store, (struct entry_key){key, SCOPE}, arena, &value)
                              ? entry_in(arena, value)
                              : NULL;
    return entry && !tombstones_cover(cache, entry) ? entry : NULL;
}

struct listed_entries local_cache_list(struct local_cache *cache, struct arena *arena)
{
    return store_list(cache->store, SCOPE, arena);
}

void local_cache_remove(struct local_cache *cache, const uint8_t *key)
{
    store_remove(cache->store, (struct entry_key){key, SCOPE});
}

static bool check_name(const Local__Entry *entry, size_t index, struct error *err)
{
    const char *name = entry->files[index]->name, *end = name;
    while (text_is_word_char(*end) || *end == '.' || *end == '-')
        end++;
    if (*end || end == name)
        return FAIL(err, ERR_INVALID, "a file's name may hold only letters, digits and \"._-\"");
    for (size_t i = 0; i < index; i++)
        if (text_equal(entry->files[i]->name, name))
            return FAIL(err, ERR_INVALID, "an entry has two files named %s", name);
    return true;
}

bool entry_check(const Local__Entry *entry, struct error *err)
{
    if (!entry || (unsigned)entry->kind > LOCAL__KIND__KIND_NOTE)
        return FAIL(err, ERR_INVALID, "the entry is missing, or of an unknown kind");
    for (size_t i = 0; i < entry->n_files; i++)
        if (!check_name(entry, i, err))
            return false;
    return true;
}

bool local_cache_take_files(struct local_cache *cache, Local__Entry *entry, struct error *err)
{
    if (!entry_check(entry, err))
        return false;
    for (size_t i = 0; i < entry->n_files; i++) {
        Local__Blob *blob = entry->files[i]->blob;
        struct digest digest;
        if (!local_blob_read(blob, &digest, err) ||
            (blob->inlined &&
             !store_add(cache->store, &digest, ENCODING_PLAIN, field_bytes(blob->data), err)))
            return false;
        blob->inlined = false;
        blob->data = (ProtobufCBinaryData){0};
    }
    return true;
}

struct digests entry_blobs(struct arena *arena, const Local__Entry *entry)
{
    struct digests blobs = {0};
    for (size_t i = 0; i < entry->n_files; i++) {
        struct digest digest;
        if (local_blob_read(entry->files[i]->blob, &digest, NULL))
            PUSH(arena, &blobs, digest);
    }
    return blobs;
}

Local__Source *source_new(struct arena *arena, const struct digest *id, uint64_t epoch)
{
    Local__Source *source = message_new(arena, &local__source__descriptor);
    source->id = local_blob_of(arena, id)->hash;
    source->epoch = epoch;
    source->since_ms = clock_wall_ms();
    return source;
}

/* A note lies at a result's key only if somebody forged it. */
static bool gives_way(void *cache, struct bytes existing)
{
    AUTO(arena) arena = {0};
    const Local__Entry *entry = entry_in(&arena, existing);
    return !entry || entry->kind == LOCAL__KIND__KIND_NOTE || tombstones_cover(cache, entry);
}

bool local_cache_put(struct local_cache *cache, const uint8_t *key, Local__Entry *entry,
                     struct error *err)
{
    AUTO(arena) arena = {0};
    if (!local_cache_take_files(cache, entry, err))
        return false;
    if (tombstones_cover(cache, entry))
        return FAIL(err, ERR_DENIED, "a result that it was built from has been withdrawn");
    struct digests blobs = entry_blobs(&arena, entry);
    bool replaces = entry->kind == LOCAL__KIND__KIND_LOCAL || entry->kind == LOCAL__KIND__KIND_NOTE;
    return store_put(cache->store, (struct entry_key){key, SCOPE}, value_of(&arena, entry), &blobs,
                     replaces ? NULL : gives_way, cache, err);
}
