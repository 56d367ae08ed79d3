/* The service ByteStream, for blobs of any size in constant memory. An upload that is cut off
 * starts again from its first byte. */
#include "server/reapi/request.h"

#include "server/reapi/resource.h"

enum {
    CHUNK_SIZE = 256 << 10,
    USUAL_WINDOW = 2 << 20,
};

static bool enter_resource(struct request *request, ProtobufCBinaryData name, bool upload,
                           struct resource *resource, struct error *err)
{
    return resource_parse(resource, request->arena, field_bytes(name), upload, err) &&
           request_enter(request, bytes_of(resource->instance), err);
}

struct download {
    struct request *request;
    struct store_reader reader;
    uint64_t skip, left;
    size_t room; /* For a chunk. */
    char *frame;
    Google__ReadResponse *response;
    bool repack; /* The stored frames will not do, so each chunk becomes a frame of its own. */
};

static void download_release(struct download *download)
{
    store_reader_release(&download->reader);
}

/* The last chunk becomes the reply, which travels with the status. */
static bool send_chunk(struct download *download, struct bytes chunk, bool last, struct error *err)
{
    struct request *request = download->request;
    if (download->repack) {
        size_t size = ZSTD_compress(download->frame, ZSTD_compressBound(download->room), chunk.data,
                                    chunk.size, 1);
        if (ZSTD_isError(size))
            return FAIL(err, ERR_IO, "cannot compress a blob: %s", ZSTD_getErrorName(size));
        chunk = (struct bytes){download->frame, size};
    }
    download->response->data = field_of(chunk);
    metrics_add(request->service->metrics, METRIC_BYTES_SENT, chunk.size);
    if (last)
        request->reply = &download->response->base;
    return last || rpc_call_send(request->call, &download->response->base, err);
}

static bool send_blob(struct download *download, uint64_t size, struct error *err)
{
    struct arena *arena = download->request->arena;
    size_t room = download->room;
    char *chunk = arena_alloc(arena, room);
    download->frame = download->repack ? arena_alloc(arena, ZSTD_compressBound(room)) : NULL;
    /* Reading goes on past a limit, because only the end of the file shows that it is sound. */
    for (bool last = false; !last;) {
        size_t got = 0;
        if (!store_reader_read(&download->reader, chunk, room, &got, err))
            return false;
        last = got < room || got == size;
        size -= got;
        size_t skipped = download->skip < got ? download->skip : got;
        size_t taken = download->left < got - skipped ? download->left : got - skipped;
        download->skip -= skipped;
        download->left -= taken;
        if ((taken || (download->repack && last)) &&
            !send_chunk(download, (struct bytes){chunk + skipped, taken}, last, err))
            return false;
    }
    return true;
}

static bool send_hot(struct download *download, struct bytes rest, struct error *err)
{
    rest = (struct bytes){rest.data + download->skip, rest.size - download->skip};
    rest.size = rest.size < download->left ? rest.size : download->left;
    request_reserve(download->request, rest.size < CHUNK_SIZE ? rest.size : CHUNK_SIZE);
    for (size_t size = 0; rest.size; rest = (struct bytes){rest.data + size, rest.size - size}) {
        size = rest.size < CHUNK_SIZE ? rest.size : CHUNK_SIZE;
        if (!send_chunk(download, (struct bytes){rest.data, size}, size == rest.size, err))
            return false;
    }
    return true;
}

static bool read_blob(struct download *download, const struct resource *blob, struct error *err)
{
    struct request *request = download->request;
    download->response = message_new(request->arena, &google__read_response__descriptor);
    if (!blob->zstd && hot_blob_take(&request->hot, &request->service->hot_blobs,
                                     request->ns->store, &blob->digest))
        return send_hot(download, request->hot.data, err);
    bool plain = !blob->zstd || download->repack;
    if (!store_reader_start(&download->reader, request->ns->store, &blob->digest,
                            plain ? ENCODING_PLAIN : ENCODING_ZSTD, err))
        return false;
    uint64_t size = plain ? blob->digest.size : download->reader.file.stored_left;
    download->room = size < CHUNK_SIZE ? size : CHUNK_SIZE;
    /* Unpacking takes far more memory than passing the stored frames on. */
    if (plain)
        request_reserve(request, 2 * download->room + (size < USUAL_WINDOW ? size : USUAL_WINDOW));
    return send_blob(download, size, err);
}

bool handle_read(struct request *request, struct error *err)
{
    const Google__ReadRequest *message = request->message;
    struct resource blob;
    if (!enter_resource(request, message->resource_name, false, &blob, err))
        return false;
    if (message->read_limit < 0 || (message->read_limit && blob.zstd))
        return FAIL(err, ERR_INVALID, "a read limit must not be negative, and 0 with compression");
    if (message->read_offset < 0 || (uint64_t)message->read_offset > blob.digest.size) {
        request->code = RPC_OUT_OF_RANGE;
        return FAIL(err, ERR_INVALID, "the read offset is outside the blob");
    }
    struct namespace *ns = request->ns;
    struct digests one = digests_one(&blob.digest);
    if (ns->upstream.remote && !transfer_down(&ns->upstream, &one, err) &&
        !namespace_tolerates(ns, err))
        return false;
    AUTO(download) download = {
        .request = request,
        .skip = (uint64_t)message->read_offset,
        .left = message->read_limit ? (uint64_t)message->read_limit : UINT64_MAX,
        .repack = blob.zstd && (message->read_offset || !blob.digest.size),
    };
    if (read_blob(&download, &blob, err))
        return true;
    if (err->code == ERR_CORRUPT)
        request->code = RPC_NOT_FOUND;
    return false;
}

static bool receive_blob(struct request *request, const struct resource *blob, int64_t *received,
                         struct error *err)
{
    AUTO(store_writer) writer = {0};
    if (!store_writer_start(&writer, request->ns->store, &blob->digest,
                            blob->zstd ? ENCODING_ZSTD : ENCODING_PLAIN, err))
        return false;
    const Google__WriteRequest *first = request->message;
    AUTO(arena) arena = {0};
    for (const Google__WriteRequest *chunk = first; chunk;
         chunk = rpc_call_receive(request->call, &google__write_request__descriptor, &arena, err)) {
        if (chunk->write_offset != *received)
            return FAIL(err, ERR_INVALID, "the write offset is not the number of bytes so far");
        if (chunk->resource_name.len &&
            !bytes_equal(field_bytes(chunk->resource_name), field_bytes(first->resource_name)))
            return FAIL(err, ERR_INVALID, "the resource name changed during an upload");
        *received += (int64_t)chunk->data.len;
        metrics_add(request->service->metrics, METRIC_BYTES_RECEIVED, chunk->data.len);
        if (!store_writer_add(&writer, field_bytes(chunk->data), err))
            return false;
        if (chunk->finish_write)
            return store_writer_commit(&writer, err);
        arena_release(&arena);
    }
    return false;
}

/* With an upstream, having a blob here does not mean that the upload can be spared. */
static bool is_stored(struct request *request, const struct digest *digest)
{
    return !request->ns->upstream.remote && store_has(request->ns->store, digest);
}

bool handle_write(struct request *request, struct error *err)
{
    const Google__WriteRequest *message = request->message;
    struct resource blob;
    if (!enter_resource(request, message->resource_name, true, &blob, err) ||
        !request_check_blob_size(request, &blob.digest, err))
        return false;
    Google__WriteResponse *reply = request_reply(request, &google__write_response__descriptor);
    if (!message->finish_write && is_stored(request, &blob.digest)) {
        reply->committed_size = blob.zstd ? -1 : (int64_t)blob.digest.size;
        return true;
    }
    struct digests one = digests_one(&blob.digest);
    if (receive_blob(request, &blob, &reply->committed_size, err))
        return namespace_write_through(request->ns, &one, err);
    if (err->code == ERR_CORRUPT)
        trust_report_bad_upload(request->trust, request->caller.name, err);
    return false;
}

bool handle_query_write(struct request *request, struct error *err)
{
    const Google__QueryWriteStatusRequest *message = request->message;
    struct resource blob;
    if (!enter_resource(request, message->resource_name, true, &blob, err))
        return false;
    Google__QueryWriteStatusResponse *reply =
        request_reply(request, &google__query_write_status_response__descriptor);
    reply->complete = is_stored(request, &blob.digest);
    if (reply->complete)
        reply->committed_size = blob.zstd ? -1 : (int64_t)blob.digest.size;
    return true;
}
