/* The service cubby.v1.Blobs. */
#include "server/reapi/request.h"

#include "server/core/patch.h"

#include <cubby.pb-c.h>

static struct digest digest_from(ProtobufCBinaryData hash, uint64_t size)
{
    struct digest digest = {.size = size};
    memcpy(digest.hash, hash.data, HASH_SIZE);
    return digest;
}

/* Checks every item before any is applied, and finds the most memory that one takes. */
static bool check_items(struct request *request, uint64_t *memory, struct error *err)
{
    const Cubby__PatchRequest *message = request->message;
    uint64_t work = 0;
    for (size_t i = 0; i < message->n_items; i++) {
        const Cubby__PatchRequest__Item *item = message->items[i];
        if (item->hash.len != HASH_SIZE || item->base_hash.len != (item->base_size ? HASH_SIZE : 0))
            return FAIL(err, ERR_INVALID, "a patch must name blobs by %d bytes of hash", HASH_SIZE);
        if (item->size > PATCH_MAX_BLOB || item->base_size > PATCH_MAX_BLOB)
            return FAIL(err, ERR_INVALID, "a patched blob or its base is larger than %d bytes",
                        PATCH_MAX_BLOB);
        uint64_t both = item->size + item->base_size;
        if ((work += both) > PATCH_MAX_WORK)
            return FAIL(err, ERR_INVALID, "the patched blobs and their bases exceed %d bytes",
                        PATCH_MAX_WORK);
        struct digest digest = digest_from(item->hash, item->size);
        if (!request_check_blob_size(request, &digest, err))
            return false;
        *memory = both > *memory ? both : *memory;
    }
    return true;
}

/* Fails with ERR_NOT_FOUND if the base is not there. */
static bool store_item(struct store *store, const Cubby__PatchRequest__Item *item,
                       const struct digest *digest, struct error *err)
{
    if (!item->base_size)
        return store_add(store, digest, ENCODING_ZSTD, field_bytes(item->patch), err);
    AUTO(arena) arena = {0};
    AUTO(buf) blob = {0};
    struct digest named = digest_from(item->base_hash, item->base_size);
    struct bytes base;
    if (!store_read(store, &named, ENCODING_PLAIN, &arena, &base, NULL))
        return FAIL(err, ERR_NOT_FOUND, "the base is not in the store");
    return patch_apply(base, field_bytes(item->patch), digest->size, &blob, err) &&
           store_add(store, digest, ENCODING_PLAIN, buf_bytes(&blob), err);
}

bool handle_patch(struct request *request, struct error *err)
{
    const Cubby__PatchRequest *message = request->message;
    uint64_t memory = 0;
    if (!check_items(request, &memory, err))
        return false;
    request_reserve(request, memory);
    Cubby__PatchResponse *reply = request_reply(request, &cubby__patch_response__descriptor);
    struct digests stored = {0};
    for (uint32_t i = 0; i < message->n_items; i++) {
        const Cubby__PatchRequest__Item *item = message->items[i];
        struct digest digest = digest_from(item->hash, item->size);
        metrics_add(request->service->metrics, METRIC_BYTES_RECEIVED, item->patch.len);
        if (store_item(request->ns->store, item, &digest, err)) {
            PUSH(request->arena, &stored, digest);
        } else if (err->code == ERR_NOT_FOUND) {
            MESSAGE_ADD(request->arena, reply, unstored, i);
        } else {
            if (err->code == ERR_CORRUPT)
                trust_report_bad_upload(request->trust, request->caller.name, err);
            return false;
        }
    }
    reservation_release(&request->reservation);
    return namespace_write_through(request->ns, &stored, err);
}
