#include "server/agent/parcels.h"

#include "common/sync.h"
#include "proto/wire/methods.h"
#include "server/core/patch.h"

#include <cubby.pb-c.h>
#include <unistd.h>

#define SCOPE "base-1"

enum {
    SMALLEST_PATCHED = 128,
    LARGEST_RIDER = 256 << 10, /* A larger blob without a base does better as a stream. */
    REQUEST_SIZE = 4 << 20,
    BASE_FACTOR = 8, /* A base that is so many times larger is not worth reading. */
};

struct parcel parcel_of(struct bytes data, const char *hint)
{
    return (struct parcel){digest_of(data), data, bytes_of(hint), {0}};
}

static bool is_patchable(const struct parcel *parcel)
{
    return parcel->hint.size && parcel->digest.size >= SMALLEST_PATCHED &&
           parcel->digest.size <= PATCH_MAX_BLOB;
}

static bool base_for(struct store *store, struct bytes hint, const struct parcel *parcel,
                     struct digest *base)
{
    AUTO(arena) arena = {0};
    struct digest key = digest_of(hint);
    struct bytes value;
    const Local__Blob *blob =
        hint.size && store_get(store, (struct entry_key){key.hash, SCOPE}, &arena, &value)
            ? message_unpack(&arena, &local__blob__descriptor, value, NULL)
            : NULL;
    return blob && local_blob_read(blob, base, NULL) && base->size <= PATCH_MAX_BLOB &&
           base->size / BASE_FACTOR <= parcel->digest.size;
}

static bool find_base(struct store *store, const struct parcel *parcel, struct digest *base)
{
    return is_patchable(parcel) && (base_for(store, parcel->hint, parcel, base) ||
                                    base_for(store, parcel->kin, parcel, base));
}

/* A failure only means that the next upload is larger. */
static void keep_as_base(struct store *store, const struct parcel *parcel)
{
    if (!is_patchable(parcel) ||
        !store_add(store, &parcel->digest, ENCODING_PLAIN, parcel->data, NULL))
        return;
    AUTO(arena) arena = {0};
    struct bytes value = message_bytes(&arena, &local_blob_of(&arena, &parcel->digest)->base);
    struct digests needed = digests_one(&parcel->digest);
    struct bytes hints[] = {parcel->hint, parcel->kin};
    for (size_t i = 0; i < COUNT(hints) && hints[i].size; i++) {
        struct digest key = digest_of(hints[i]);
        if (!store_put(store, (struct entry_key){key.hash, SCOPE}, value, &needed, NULL, NULL,
                       NULL))
            return;
    }
}

/* One Patch request, and the blobs that it cannot carry. */
struct shipment {
    const struct transfer *via;
    struct arena arena;
    Cubby__PatchRequest request;
    VEC(struct bytes) carried, whole;
    uint64_t size, work;
};

static void shipment_release(struct shipment *shipment)
{
    arena_release(&shipment->arena);
}

static ProtobufCBinaryData copy_of(struct arena *arena, const void *data, size_t size)
{
    return field_of((struct bytes){arena_copy(arena, data, size), size});
}

/* `named` is NULL for a blob that only rides along. */
static bool carry(struct shipment *shipment, const struct parcel *parcel,
                  const struct digest *named)
{
    AUTO(arena) scratch = {0};
    AUTO(buf) patch = {0};
    struct bytes base = {0};
    uint64_t work = shipment->work + parcel->digest.size + (named ? named->size : 0);
    if (work > PATCH_MAX_WORK ||
        (named &&
         !store_read(shipment->via->store, named, ENCODING_PLAIN, &scratch, &base, NULL)) ||
        !patch_make(base, parcel->data, REQUEST_SIZE - shipment->size, &patch, NULL))
        return false;
    struct arena *arena = &shipment->arena;
    Cubby__PatchRequest__Item *item = message_new(arena, &cubby__patch_request__item__descriptor);
    item->hash = copy_of(arena, parcel->digest.hash, HASH_SIZE);
    item->size = parcel->digest.size;
    if (base.size)
        item->base_hash = copy_of(arena, named->hash, HASH_SIZE);
    item->base_size = base.size;
    item->patch = copy_of(arena, patch.data, patch.size);
    MESSAGE_ADD(arena, &shipment->request, items, item);
    PUSH(arena, &shipment->carried, parcel->data);
    shipment->size += patch.size;
    shipment->work = work;
    return true;
}

/* Once there is a request, the small blobs without bases join it, to save a round trip. */
static void load(struct shipment *shipment, bool patches, const struct parcels *parcels)
{
    struct parcels others = {0};
    EACH (parcel, parcels) {
        struct digest base;
        if (!patches || !find_base(shipment->via->store, parcel, &base) ||
            !carry(shipment, parcel, &base))
            PUSH(&shipment->arena, &others, *parcel);
    }
    EACH (parcel, &others)
        if (!shipment->carried.count || parcel->data.size > LARGEST_RIDER ||
            !carry(shipment, parcel, NULL))
            PUSH(&shipment->arena, &shipment->whole, parcel->data);
}

/* Whatever the server does not take is left to travel whole. */
static bool send_patches(struct shipment *shipment, struct error *err)
{
    const struct transfer *via = shipment->via;
    struct error cause = {0};
    shipment->request.instance_name = field_of_text(remote_instance(via->remote));
    /* The server has all that to read, hash and compress, which is given time like a reply. */
    struct rpc_unary call = {METHOD_PATCH, &shipment->request.base,
                             &cubby__patch_response__descriptor, shipment->work};
    const Cubby__PatchResponse *reply =
        remote_call(via->remote, &call, &via->wait, &shipment->arena, &cause);
    if (!reply && (cause.code == ERR_UNAVAILABLE || cause.code == ERR_CANCELLED))
        return FAIL(err, cause.code, "%s", cause.message);
    size_t count = shipment->carried.count;
    for (size_t i = 0; i < (reply ? reply->n_unstored : count); i++) {
        size_t index = reply ? reply->unstored[i] : i;
        if (index >= count)
            return FAIL(err, ERR_CORRUPT, "the server answered for a patch that was not sent");
        PUSH(&shipment->arena, &shipment->whole, shipment->carried.items[index]);
    }
    return true;
}

bool parcels_send(const struct transfer *via, bool patches, const struct parcels *parcels,
                  struct error *err)
{
    AUTO(shipment) shipment = {.via = via, .request = CUBBY__PATCH_REQUEST__INIT};
    load(&shipment, patches, parcels);
    if ((shipment.carried.count && !send_patches(&shipment, err)) ||
        !remote_upload_bytes(via->remote, &via->wait, shipment.whole.items, shipment.whole.count,
                             err))
        return false;
    EACH (parcel, parcels) {
        remote_mark_present(via->remote, &parcel->digest);
        if (patches)
            keep_as_base(via->store, parcel);
    }
    return true;
}

static bool read_and_send(struct depot *depot, const struct transfer *via, struct parcel parcel,
                          int fd, struct error *err)
{
    size_t size = parcel.digest.size;
    __attribute__((unused)) AUTO(reservation) reservation =
        reservation_take(&depot->budget, 2 * size, NULL, NULL);
    AUTO_FREE char *data = xmalloc(size);
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, data + done, size - done, (off_t)done);
        if (got <= 0)
            return got ? FAIL_ERRNO(err, "cannot read the file to upload")
                       : FAIL(err, ERR_CORRUPT, "the file to upload is shorter than its digest");
        done += (size_t)got;
    }
    parcel.data = (struct bytes){data, size};
    struct digest actual = digest_of(parcel.data);
    if (!digest_equal(&actual, &parcel.digest))
        return FAIL(err, ERR_CORRUPT, "the file to upload does not match its digest");
    return parcels_send(via, true, &(struct parcels){&parcel, 1, 1}, err);
}

bool parcel_send_file(struct depot *depot, const struct transfer *via, struct parcel parcel, int fd,
                      struct error *err)
{
    if (!is_patchable(&parcel)) {
        if (!remote_upload_fd(via->remote, &via->wait, &parcel.digest, fd, err))
            return false;
        remote_mark_present(via->remote, &parcel.digest);
        return true;
    }
    /* A unit's passes arrive together. One goes whole, and the others wait to use it as a base. */
    struct digest base;
    if (parcel.kin.size && !find_base(via->store, &parcel, &base)) {
        HOLD(&depot->kin_locks[digest_of(parcel.kin).hash[0] % KIN_LOCKS]);
        if (!find_base(via->store, &parcel, &base))
            return read_and_send(depot, via, parcel, fd, err);
    }
    return read_and_send(depot, via, parcel, fd, err);
}
