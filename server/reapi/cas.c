/* The service ContentAddressableStorage. */
#include "server/reapi/request.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    TREE_PAGE_SIZE = 1 << 20
};

static bool read_digests(Reapi__Digest *const *messages, size_t count, struct arena *arena,
                         struct digests *digests, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct digest digest;
        if (!reapi_digest_read(messages[i], &digest, err))
            return false;
        PUSH(arena, digests, digest);
    }
    return true;
}

bool handle_find_missing(struct request *request, struct error *err)
{
    const Reapi__FindMissingBlobsRequest *message = request->message;
    struct arena *arena = request->arena;
    struct digests asked = {0}, missing;
    if (!read_digests(message->blob_digests, message->n_blob_digests, arena, &asked, err) ||
        !namespace_find_missing(request->ns, &asked, arena, &missing, err))
        return false;
    Reapi__FindMissingBlobsResponse *reply =
        request_reply(request, &reapi__find_missing_blobs_response__descriptor);
    EACH (digest, &missing)
        MESSAGE_ADD(arena, reply, missing_blob_digests, reapi_digest_of(arena, digest));
    return true;
}

static bool batch_too_large(struct error *err)
{
    return FAIL(err, ERR_INVALID, "a batch may hold %d bytes at most; use ByteStream for more",
                MAX_BATCH_SIZE);
}

static Google__Status *status_of(struct arena *arena, bool succeeded, const struct error *cause)
{
    return succeeded ? rpc_status_new(arena, RPC_OK, "")
                     : rpc_status_new(arena, rpc_code_of(cause), cause->message);
}

static bool store_item(struct request *request, const Reapi__BatchUpdateBlobsRequest__Item *item,
                       struct digests *stored, struct error *err)
{
    struct digest digest;
    if ((unsigned)item->compressor > REAPI__COMPRESSOR__ZSTD)
        return FAIL(err, ERR_INVALID, "the only compressor here is zstd");
    if (!reapi_digest_read(item->digest, &digest, err) ||
        !request_check_blob_size(request, &digest, err) ||
        !store_add(request->ns->store, &digest, item->compressor ? ENCODING_ZSTD : ENCODING_PLAIN,
                   field_bytes(item->data), err))
        return false;
    PUSH(request->arena, stored, digest);
    return true;
}

bool handle_batch_update(struct request *request, struct error *err)
{
    const Reapi__BatchUpdateBlobsRequest *message = request->message;
    struct arena *arena = request->arena;
    struct metrics *metrics = request->service->metrics;
    uint64_t total = 0;
    for (size_t i = 0; i < message->n_requests; i++)
        total += message->requests[i]->data.len;
    if (total > MAX_BATCH_SIZE)
        return batch_too_large(err);
    metrics_add(metrics, METRIC_BYTES_RECEIVED, total);

    Reapi__BatchUpdateBlobsResponse *reply =
        request_reply(request, &reapi__batch_update_blobs_response__descriptor);
    struct digests stored = {0};
    for (size_t i = 0; i < message->n_requests; i++) {
        struct error cause = {0};
        Reapi__BatchUpdateBlobsResponse__Item *item =
            message_new(arena, &reapi__batch_update_blobs_response__item__descriptor);
        item->digest = message->requests[i]->digest;
        item->status =
            status_of(arena, store_item(request, message->requests[i], &stored, &cause), &cause);
        if (cause.code == ERR_CORRUPT)
            trust_report_bad_upload(request->trust, request->caller.name, &cause);
        MESSAGE_ADD(arena, reply, responses, item);
    }
    return namespace_write_through(request->ns, &stored, err);
}

static Reapi__BatchReadBlobsResponse__Item *read_item(struct request *request,
                                                      const struct digest *digest, bool zstd)
{
    struct arena *arena = request->arena;
    struct error cause = {0};
    struct bytes data = {0};
    zstd = zstd && digest->size;
    bool found = store_read(request->ns->store, digest, zstd ? ENCODING_ZSTD : ENCODING_PLAIN,
                            arena, &data, &cause);
    /* Compression must not take a batch over the limit. */
    if (found && zstd && data.size >= digest->size) {
        zstd = false;
        found = store_read(request->ns->store, digest, ENCODING_PLAIN, arena, &data, &cause);
    }
    if (cause.code == ERR_CORRUPT)
        cause.code = ERR_NOT_FOUND;
    Reapi__BatchReadBlobsResponse__Item *item =
        message_new(arena, &reapi__batch_read_blobs_response__item__descriptor);
    item->digest = reapi_digest_of(arena, digest);
    item->status = status_of(arena, found, &cause);
    if (found) {
        item->data = field_of(data);
        item->compressor = zstd ? REAPI__COMPRESSOR__ZSTD : REAPI__COMPRESSOR__IDENTITY;
        metrics_add(request->service->metrics, METRIC_BYTES_SENT, data.size);
    }
    return item;
}

static bool fetch(struct request *request, const struct digests *blobs, struct error *err)
{
    struct digests missing = {0};
    return !request->ns->upstream.remote ||
           namespace_fetch(request->ns, blobs, request->arena, &missing, err) ||
           namespace_tolerates(request->ns, err);
}

bool handle_batch_read(struct request *request, struct error *err)
{
    const Reapi__BatchReadBlobsRequest *message = request->message;
    struct digests asked = {0};
    if (!read_digests(message->digests, message->n_digests, request->arena, &asked, err))
        return false;
    uint64_t total = 0;
    EACH (digest, &asked)
        if ((total += digest->size) > MAX_BATCH_SIZE)
            return batch_too_large(err);
    bool zstd = false;
    for (size_t i = 0; i < message->n_acceptable_compressors; i++)
        zstd |= message->acceptable_compressors[i] == REAPI__COMPRESSOR__ZSTD;
    if (!fetch(request, &asked, err))
        return false;
    /* The blobs, and their copy in the packed reply. zstd at least halves most. */
    request_reserve(request, zstd ? total : 2 * total);
    Reapi__BatchReadBlobsResponse *reply =
        request_reply(request, &reapi__batch_read_blobs_response__descriptor);
    EACH (digest, &asked)
        MESSAGE_ADD(request->arena, reply, responses, read_item(request, digest, zstd));
    return true;
}

/* A breadth-first walk. A page's token is the number of folders before it. */
struct walk {
    struct request *request;
    struct digests folders;
    struct table seen;
    struct arena page_arena;
    Reapi__GetTreeResponse page;
    size_t page_bytes;
};

static void walk_release(struct walk *walk)
{
    table_release(&walk->seen);
    arena_release(&walk->page_arena);
}

static bool queue_folder(struct walk *walk, const Reapi__Digest *message, struct error *err)
{
    struct arena *arena = walk->request->arena;
    uint64_t most = walk->request->service->settings->max_input_files;
    struct digest digest;
    if (!reapi_digest_read(message, &digest, err))
        return false;
    if (table_get(&walk->seen, digest_key(&digest)))
        return true;
    if (walk->folders.count >= most || digest.size > MAX_BATCH_SIZE - TREE_PAGE_SIZE)
        return FAIL(err, ERR_LIMIT, "the tree has more than %" PRIu64 " folders, or a huge one",
                    most);
    table_put(&walk->seen, (struct bytes){arena_copy(arena, &digest, sizeof digest), sizeof digest},
              walk);
    PUSH(arena, &walk->folders, digest);
    return true;
}

static bool visit(struct walk *walk, size_t index, bool wanted, struct error *err)
{
    struct digest digest = walk->folders.items[index];
    struct digests one = digests_one(&digest);
    AUTO(arena) scratch = {0};
    struct bytes packed;
    if (!fetch(walk->request, &one, err))
        return false;
    /* REAPI leaves out the parts that are missing, unless that is the root. */
    if (!store_read(walk->request->ns->store, &digest, ENCODING_PLAIN,
                    wanted ? &walk->page_arena : &scratch, &packed, err))
        return index > 0;
    const Reapi__Directory *folder =
        message_unpack(&scratch, &reapi__directory__descriptor, packed, err);
    for (size_t i = 0; folder && i < folder->n_directories; i++)
        if (!queue_folder(walk, folder->directories[i]->digest, err))
            return false;
    if (wanted) {
        MESSAGE_ADD(&walk->page_arena, &walk->page, directories, field_of(packed));
        walk->page_bytes += packed.size;
    }
    return folder;
}

bool handle_get_tree(struct request *request, struct error *err)
{
    const Reapi__GetTreeRequest *message = request->message;
    char *end = NULL;
    size_t first = strtoull(message->page_token, &end, 10);
    size_t page_size = message->page_size > 0 ? (size_t)message->page_size : SIZE_MAX;
    if (*end)
        return FAIL(err, ERR_INVALID, "the page token is not one of this server's");
    AUTO(walk) walk = {.request = request, .page = REAPI__GET_TREE_RESPONSE__INIT};
    if (!queue_folder(&walk, message->root_digest, err))
        return false;
    for (size_t i = 0; i < walk.folders.count; i++) {
        if (!visit(&walk, i, i >= first, err))
            return false;
        bool last = i + 1 == walk.folders.count;
        if (!last && walk.page.n_directories < page_size && walk.page_bytes < TREE_PAGE_SIZE)
            continue;
        walk.page.next_page_token = last ? "" : arena_printf(&walk.page_arena, "%zu", i + 1);
        if (!rpc_call_send(request->call, &walk.page.base, err))
            return false;
        arena_release(&walk.page_arena);
        reapi__get_tree_response__init(&walk.page);
        walk.page_bytes = 0;
    }
    return true;
}
