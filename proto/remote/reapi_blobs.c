/* REAPI's blobs. Small ones travel in batches, and large ones by ByteStream. */
#include "proto/remote/reapi.h"

#include "common/random.h"

enum {
    PIECE_SIZE = 256 << 10,
    BATCH_ITEM_COST = 256, /* What a blob adds to a batch besides its bytes, generously. */
    DIGESTS_PER_QUERY = 8192,
};

bool reapi_find_missing(struct remote_op *op, const struct digests *blobs, struct digests *missing)
{
    for (size_t next = 0; next < blobs->count;) {
        AUTO(arena) arena = {0};
        Reapi__FindMissingBlobsRequest request = REAPI__FIND_MISSING_BLOBS_REQUEST__INIT;
        request.instance_name = reapi_instance(op);
        for (; next < blobs->count && request.n_blob_digests < DIGESTS_PER_QUERY; next++)
            MESSAGE_ADD(&arena, &request, blob_digests,
                        reapi_digest_of(&arena, &blobs->items[next]));
        struct rpc_unary call = {METHOD_FIND_MISSING, &request.base,
                                 &reapi__find_missing_blobs_response__descriptor, 0};
        const Reapi__FindMissingBlobsResponse *reply = reapi_call(op, &call, &arena);
        if (!reply)
            return false;
        for (size_t i = 0; i < reply->n_missing_blob_digests; i++) {
            struct digest digest;
            if (!reapi_digest_read(reply->missing_blob_digests[i], &digest, &op->err))
                return false;
            PUSH(op->arena, missing, digest);
        }
    }
    return true;
}

/* Blobs on their way in one direction. */
struct traffic {
    struct remote_op *op;
    bool (*batch)(const struct traffic *traffic, const struct digests *blobs);
    bool (*stream)(const struct traffic *traffic, const struct digest *blob);
    const struct blob_sink *sink;
    const struct blob_source *source;
    struct remote_features features;
};

/* Splits blobs into batches, and single ones that are too large for a batch. */
static bool move_blobs(struct traffic *traffic, const struct digests *blobs)
{
    if (!remote_op_features(traffic->op, &traffic->features))
        return false;
    AUTO(arena) arena = {0};
    struct digests batch = {0};
    uint64_t used = 0, most = traffic->features.batch.size;
    EACH (digest, blobs) {
        /* Data that does not compress grows a little. */
        uint64_t cost = digest->size + digest->size / 128 + BATCH_ITEM_COST;
        if (cost > most) {
            if (!traffic->stream(traffic, digest))
                return false;
            continue;
        }
        if (used + cost > most) {
            if (!traffic->batch(traffic, &batch))
                return false;
            batch.count = used = 0;
        }
        PUSH(&arena, &batch, *digest);
        used += cost;
    }
    return !batch.count || traffic->batch(traffic, &batch);
}

/* INSTANCE/[uploads/UUID/]blobs/HASH/SIZE, or the same for compressed-blobs/zstd. */
static ProtobufCBinaryData resource_name(const struct traffic *traffic, struct arena *arena,
                                         const struct digest *digest, bool zstd)
{
    const struct reapi *reapi = traffic->op->state;
    const char *upload =
        traffic->source ? arena_printf(arena, "uploads/%s/", random_uuid(arena)) : "";
    return field_of_text(
        arena_printf(arena, "%s%s%s%s/%s", reapi->instance, *reapi->instance ? "/" : "", upload,
                     zstd ? "compressed-blobs/zstd" : "blobs", digest_text(arena, digest)));
}

static bool gets_zstd(const struct traffic *traffic)
{
    return traffic->features.zstd && traffic->sink->takes_zstd;
}

static bool get_batch(const struct traffic *traffic, const struct digests *blobs)
{
    struct error *err = &traffic->op->err;
    AUTO(arena) arena = {0};
    Reapi__BatchReadBlobsRequest request = REAPI__BATCH_READ_BLOBS_REQUEST__INIT;
    struct rpc_unary call = {METHOD_BATCH_READ, &request.base,
                             &reapi__batch_read_blobs_response__descriptor, 0};
    request.instance_name = reapi_instance(traffic->op);
    if (gets_zstd(traffic))
        MESSAGE_ADD(&arena, &request, acceptable_compressors, REAPI__COMPRESSOR__ZSTD);
    EACH (digest, blobs) {
        MESSAGE_ADD(&arena, &request, digests, reapi_digest_of(&arena, digest));
        call.reply_size += digest->size;
    }
    const Reapi__BatchReadBlobsResponse *reply = reapi_call(traffic->op, &call, &arena);
    if (!reply)
        return false;
    struct digests got = {0};
    for (size_t i = 0; i < reply->n_responses; i++) {
        const Reapi__BatchReadBlobsResponse__Item *item = reply->responses[i];
        bool zstd = item->compressor == REAPI__COMPRESSOR__ZSTD;
        struct digest digest;
        if (!reapi_digest_read(item->digest, &digest, err) || !rpc_status_check(item->status, err))
            return false;
        if (!digests_have(blobs, &digest) || (zstd && !gets_zstd(traffic)))
            return FAIL(err, ERR_CORRUPT, "it sent a blob that was not asked for");
        if (!blob_sink_write(traffic->sink, &digest, zstd, field_bytes(item->data), err))
            return false;
        PUSH(&arena, &got, digest);
    }
    digests_unique(&got);
    return got.count == blobs->count || FAIL(err, ERR_NOT_FOUND, "it left blobs out of its reply");
}

static bool receive_pieces(struct rpc_stream *stream, const struct blob_sink *sink, void *blob,
                           struct error *err)
{
    for (;;) {
        AUTO(arena) arena = {0};
        const Google__ReadResponse *reply =
            rpc_stream_receive(stream, &google__read_response__descriptor, PIECE_SIZE, &arena);
        if (!reply)
            return rpc_stream_finish(stream, err);
        if (reply->data.len && !sink->write(blob, field_bytes(reply->data), err))
            return false;
    }
}

static bool get_stream(const struct traffic *traffic, const struct digest *digest)
{
    struct remote_op *op = traffic->op;
    const struct blob_sink *sink = traffic->sink;
    AUTO(arena) arena = {0};
    AUTO(rpc_stream) stream = {0};
    Google__ReadRequest request = GOOGLE__READ_REQUEST__INIT;
    request.resource_name = resource_name(traffic, &arena, digest, gets_zstd(traffic));
    reapi_stream_start(op, &stream, METHOD_READ);
    rpc_stream_send(&stream, &request.base, true);
    void *blob = sink->open(sink->context, digest, gets_zstd(traffic), &op->err);
    return blob && sink->close(blob, receive_pieces(&stream, sink, blob, &op->err), &op->err);
}

bool reapi_get_blobs(struct remote_op *op, const struct digests *blobs,
                     const struct blob_sink *sink)
{
    return move_blobs(&(struct traffic){op, get_batch, get_stream, .sink = sink}, blobs);
}

static bool put_batch(const struct traffic *traffic, const struct digests *blobs)
{
    struct remote_op *op = traffic->op;
    AUTO(arena) arena = {0};
    AUTO(buf) data = {0};
    Reapi__BatchUpdateBlobsRequest request = REAPI__BATCH_UPDATE_BLOBS_REQUEST__INIT;
    request.instance_name = reapi_instance(op);
    EACH (digest, blobs) {
        bool zstd = traffic->features.batch.zstd && digest->size;
        buf_clear(&data);
        if (!blob_source_read(traffic->source, digest, zstd, &data, &op->err))
            return false;
        Reapi__BatchUpdateBlobsRequest__Item *item =
            message_new(&arena, &reapi__batch_update_blobs_request__item__descriptor);
        item->digest = reapi_digest_of(&arena, digest);
        item->data = field_of((struct bytes){arena_copy(&arena, data.data, data.size), data.size});
        item->compressor = zstd ? REAPI__COMPRESSOR__ZSTD : REAPI__COMPRESSOR__IDENTITY;
        MESSAGE_ADD(&arena, &request, requests, item);
    }
    struct rpc_unary call = {METHOD_BATCH_UPDATE, &request.base,
                             &reapi__batch_update_blobs_response__descriptor, 0};
    const Reapi__BatchUpdateBlobsResponse *reply = reapi_call(op, &call, &arena);
    for (size_t i = 0; reply && i < reply->n_responses; i++)
        if (!rpc_status_check(reply->responses[i]->status, &op->err))
            return false;
    return reply;
}

/* Leaves the number of bytes sent in the request's offset. Fails only if the blob cannot be read:
 * the server may end the call early, in error or because it has the blob, and its reply says so. */
static bool send_pieces(struct rpc_stream *stream, Google__WriteRequest *request,
                        const struct blob_source *source, void *blob, struct error *err)
{
    AUTO_FREE char *piece = xmalloc(PIECE_SIZE);
    for (bool taken = true; taken && !request->finish_write;) {
        size_t got = 0;
        if (!source->read(blob, piece, PIECE_SIZE, &got, err))
            return false;
        request->data = field_of((struct bytes){piece, got});
        request->finish_write = got < PIECE_SIZE;
        taken = rpc_stream_send(stream, &request->base, request->finish_write);
        request->resource_name = request->data = field_of_text(NULL);
        request->write_offset += (int64_t)got;
    }
    return true;
}

static bool put_stream(const struct traffic *traffic, const struct digest *digest)
{
    struct remote_op *op = traffic->op;
    const struct blob_source *source = traffic->source;
    bool zstd = traffic->features.zstd;
    void *blob = source->open(source->context, digest, zstd, &op->err);
    if (!blob)
        return false;
    AUTO(arena) arena = {0};
    AUTO(rpc_stream) stream = {0};
    Google__WriteRequest request = GOOGLE__WRITE_REQUEST__INIT;
    request.resource_name = resource_name(traffic, &arena, digest, zstd);
    reapi_stream_start(op, &stream, METHOD_WRITE);
    bool read = send_pieces(&stream, &request, source, blob, &op->err);
    source->close(blob);
    if (!read)
        return false;

    int64_t sent = request.write_offset;
    const Google__WriteResponse *reply =
        rpc_stream_receive(&stream, &google__write_response__descriptor, (uint64_t)sent, &arena);
    bool stored =
        reply && (reply->committed_size == (int64_t)digest->size ||
                  (zstd && (reply->committed_size == -1 || reply->committed_size == sent)));
    return rpc_stream_finish(&stream, &op->err) &&
           (stored || FAIL(&op->err, ERR_IO, "only a part of a blob was stored"));
}

bool reapi_put_blobs(struct remote_op *op, const struct digests *blobs,
                     const struct blob_source *source)
{
    return move_blobs(&(struct traffic){op, put_batch, put_stream, .source = source}, blobs);
}
