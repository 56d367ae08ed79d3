#include "server/agent/upload_batch.h"

#include "common/sync.h"
#include "server/core/patch.h"

#define SCOPE "base-1"

enum {
    SMALLEST_PATCHED = 128,
    LARGEST_WITHOUT_BASE = 256 << 10, /* A larger one does better as a stream. */
    REQUEST_SIZE = 4 << 20,
    BASE_FACTOR = 8, /* A base that is so many times larger is not worth reading. */
};

bool hinted_blob_read(const Local__Blob *message, struct hinted_blob *blob, struct error *err)
{
    *blob = (struct hinted_blob){.data = field_bytes(message->data),
                                 .hint = field_bytes(message->hint),
                                 .wider_hint = field_bytes(message->kin)};
    return local_blob_read(message, &blob->digest, err);
}

static bool is_patchable(const struct hinted_blob *blob)
{
    return blob->hint.size && blob->digest.size >= SMALLEST_PATCHED &&
           blob->digest.size <= PATCH_MAX_BLOB;
}

static bool base_for(struct store *store, struct bytes hint, const struct hinted_blob *blob,
                     struct digest *base)
{
    AUTO(arena) arena = {0};
    struct digest key = digest_of(hint);
    struct bytes value;
    const Local__Blob *kept =
        hint.size && store_get(store, (struct entry_key){key.hash, SCOPE}, &arena, &value)
            ? message_unpack(&arena, &local__blob__descriptor, value, NULL)
            : NULL;
    return kept && local_blob_read(kept, base, NULL) && base->size <= PATCH_MAX_BLOB &&
           base->size / BASE_FACTOR <= blob->digest.size;
}

static bool find_base(struct store *store, const struct hinted_blob *blob, struct digest *base)
{
    return is_patchable(blob) && (base_for(store, blob->hint, blob, base) ||
                                  base_for(store, blob->wider_hint, blob, base));
}

/* A failure only means that the next upload is larger. */
static void keep_as_base(struct store *store, const struct hinted_blob *blob)
{
    if (!is_patchable(blob) || !store_add(store, &blob->digest, ENCODING_PLAIN, blob->data, NULL))
        return;
    AUTO(arena) arena = {0};
    struct bytes value = message_bytes(&arena, &local_blob_of(&arena, &blob->digest)->base);
    struct digests needed = digests_one(&blob->digest);
    struct bytes hints[] = {blob->hint, blob->wider_hint};
    for (size_t i = 0; i < COUNT(hints) && hints[i].size; i++) {
        struct digest key = digest_of(hints[i]);
        if (!store_put(store, (struct entry_key){key.hash, SCOPE}, value, &needed, NULL, NULL,
                       NULL))
            return;
    }
}

/* A batch, split into one Patch request and the blobs that travel whole. */
struct split_batch {
    const struct transfer *via;
    struct arena *arena;
    Cubby__PatchRequest request;
    VEC(struct bytes) patched, whole;
    uint64_t size, work;
};

static ProtobufCBinaryData copy_of(struct arena *arena, const void *data, size_t size)
{
    return field_of((struct bytes){arena_copy(arena, data, size), size});
}

/* Adds a blob to the request, if there is room. `named` is its base, or NULL if it has none. */
static bool add_patch(struct split_batch *split, const struct hinted_blob *blob,
                      const struct digest *named)
{
    AUTO(arena) scratch = {0};
    AUTO(buf) patch = {0};
    struct bytes base = {0};
    uint64_t work = split->work + blob->digest.size + (named ? named->size : 0);
    if (work > PATCH_MAX_WORK ||
        (named && !store_read(split->via->store, named, ENCODING_PLAIN, &scratch, &base, NULL)) ||
        !patch_make(base, blob->data, REQUEST_SIZE - split->size, &patch, NULL))
        return false;
    struct arena *arena = split->arena;
    Cubby__PatchRequest__Item *item = message_new(arena, &cubby__patch_request__item__descriptor);
    item->hash = copy_of(arena, blob->digest.hash, HASH_SIZE);
    item->size = blob->digest.size;
    if (base.size)
        item->base_hash = copy_of(arena, named->hash, HASH_SIZE);
    item->base_size = base.size;
    item->patch = copy_of(arena, patch.data, patch.size);
    MESSAGE_ADD(arena, &split->request, items, item);
    PUSH(arena, &split->patched, blob->data);
    split->size += patch.size;
    split->work = work;
    return true;
}

/* Once there is a request, the small blobs without bases join it, to save a round trip. */
static void split_up(struct split_batch *split, bool patches, const struct upload_batch *batch)
{
    struct upload_batch others = {0};
    EACH (blob, batch) {
        struct digest base;
        if (!patches || !find_base(split->via->store, blob, &base) ||
            !add_patch(split, blob, &base))
            PUSH(split->arena, &others, *blob);
    }
    size_t most = wait_pace(&split->via->wait, 0);
    EACH (blob, &others)
        if (!split->patched.count || blob->data.size > LARGEST_WITHOUT_BASE ||
            split->size + blob->data.size > most || !add_patch(split, blob, NULL))
            PUSH(split->arena, &split->whole, blob->data);
}

/* Whatever the server does not take is left to travel whole. */
static bool send_patches(struct split_batch *split, struct error *err)
{
    const struct transfer *via = split->via;
    struct error cause = {0};
    const Cubby__PatchResponse *reply =
        remote_put_patches(via->remote, &via->wait, &split->request, split->arena, &cause);
    if (!reply && (cause.code == ERR_UNAVAILABLE || cause.code == ERR_CANCELLED))
        return FAIL(err, cause.code, "%s", cause.message);
    size_t count = split->patched.count;
    for (size_t i = 0; i < (reply ? reply->n_unstored : count); i++) {
        size_t index = reply ? reply->unstored[i] : i;
        if (index >= count)
            return FAIL(err, ERR_CORRUPT, "the server answered for a patch that was not sent");
        PUSH(split->arena, &split->whole, split->patched.items[index]);
    }
    return true;
}

bool upload_batch_send(const struct transfer *via, const struct upload_batch *batch,
                       struct error *err)
{
    AUTO(arena) arena = {0};
    struct split_batch split = {via, &arena, .request = CUBBY__PATCH_REQUEST__INIT};
    bool patches = remote_is_cubby(via->remote);
    split_up(&split, patches, batch);
    if ((split.patched.count && !send_patches(&split, err)) ||
        !remote_put_bytes(via->remote, &via->wait, split.whole.items, split.whole.count, err))
        return false;
    EACH (blob, batch) {
        existence_cache_add(remote_existence_cache(via->remote), &blob->digest);
        if (patches)
            keep_as_base(via->store, blob);
    }
    return true;
}

bool upload_one(const struct transfer *via, struct hinted_blob blob, struct error *err)
{
    return upload_batch_send(via, &(struct upload_batch){&blob, 1, 1}, err);
}

static bool read_and_send(struct file_uploads *uploads, const struct transfer *via,
                          struct hinted_blob blob, int fd, struct error *err)
{
    size_t size = blob.digest.size;
    __attribute__((unused)) AUTO(reservation) reservation =
        reservation_take(&uploads->budget, 2 * size, NULL, NULL);
    AUTO_FREE char *data = xmalloc(size);
    if (!blob_file_read(fd, 0, data, size, err))
        return false;
    blob.data = (struct bytes){data, size};
    struct digest actual = digest_of(blob.data);
    if (!digest_equal(&actual, &blob.digest))
        return FAIL(err, ERR_CORRUPT, "the file to upload does not match its digest");
    return upload_one(via, blob, err);
}

bool upload_file(struct file_uploads *uploads, const struct transfer *via, struct hinted_blob blob,
                 int fd, struct error *err)
{
    if (!is_patchable(&blob) || !remote_is_cubby(via->remote))
        return remote_put_file(via->remote, &via->wait, &blob.digest, fd, err);
    /* A unit's passes arrive together. One goes whole, and the others wait to use it as a base. */
    struct digest base;
    if (blob.wider_hint.size && !find_base(via->store, &blob, &base)) {
        HOLD(&uploads->hint_locks[digest_of(blob.wider_hint).hash[0] % HINT_LOCKS]);
        if (!find_base(via->store, &blob, &base))
            return read_and_send(uploads, via, blob, fd, err);
    }
    return read_and_send(uploads, via, blob, fd, err);
}
