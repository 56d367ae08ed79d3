/* REAPI's blobs. Small ones travel in batches, and large ones by ByteStream. A service may
 * have a lower limit than it names, so a batch that is refused is split until it passes. */
#include "proto/remote/reapi.h"

#include "common/random.h"

enum {
    PIECE_SIZE = 256 << 10,
    SMALLEST_PIECE = 16 << 10,
    /* What a message, and each blob in it, adds besides the bytes and the instance, generously. */
    MESSAGE_COST = 256,
    BATCH_ITEM_COST = 256,
    SMALL_DOWNLOAD = 256 << 10, /* It delays look-ups less than a connection takes to open. */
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
    bool (*batch)(struct traffic *traffic, const struct digests *blobs);
    bool (*stream)(const struct traffic *traffic, const struct digest *blob);
    const struct blob_sink *sink;
    const struct blob_source *source;
    struct remote_features features;
    uint64_t limit; /* Of a message. */
    bool refused;   /* The last batch failed, perhaps for its size. */
};

static uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static bool read_limit(struct traffic *traffic)
{
    const struct reapi *reapi = traffic->op->state;
    if (!remote_op_features(traffic->op, &traffic->features))
        return false;
    uint64_t working = reapi->working_batch_size;
    traffic->limit = smaller(traffic->features.batch.size, working ? working : UINT64_MAX);
    return true;
}

/* For a batch that has failed. Returns false. */
static bool note_refusal(struct traffic *traffic)
{
    traffic->refused = reapi_may_be_too_large(traffic->op);
    return false;
}

/* The blobs from `first` on that fit one batch, which may be none, and the size of that message. */
static struct digests next_batch(const struct traffic *traffic, const struct digests *blobs,
                                 size_t first, uint64_t *size)
{
    const struct reapi *reapi = traffic->op->state;
    uint64_t most = smaller(traffic->limit, wait_pace(traffic->op->wait, 0));
    struct digests batch = {.items = blobs->items + first};
    for (*size = MESSAGE_COST + strlen(reapi->instance); first + batch.count < blobs->count;) {
        /* Data that does not compress grows a little. */
        uint64_t plain = batch.items[batch.count].size,
                 cost = plain + plain / 128 + BATCH_ITEM_COST;
        if (*size + cost > most)
            break;
        *size += cost;
        batch.count++;
    }
    return batch;
}

/* Moves blobs in batches, and as a stream each that is too large for one. */
static bool move_blobs(struct traffic *traffic, const struct digests *blobs)
{
    bool lowered = false;
    for (size_t next = 0; next < blobs->count;) {
        uint64_t size = 0;
        struct digests batch = next_batch(traffic, blobs, next, &size);
        traffic->refused = false;
        if (batch.count ? traffic->batch(traffic, &batch) : traffic->stream(traffic, batch.items)) {
            next += batch.count ? batch.count : 1;
        } else if (traffic->refused) {
            traffic->limit = size / 2;
            lowered = true;
        } else {
            return false;
        }
    }
    /* Only this success suggests that the size was at fault, and no limit is tiny. */
    struct reapi *reapi = traffic->op->state;
    if (lowered && traffic->limit >= SMALLEST_PIECE)
        reapi->working_batch_size = traffic->limit;
    return true;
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

static bool get_batch(struct traffic *traffic, const struct digests *blobs)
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
        return note_refusal(traffic);
    struct digests got = {0};
    for (size_t i = 0; i < reply->n_responses; i++) {
        const Reapi__BatchReadBlobsResponse__Item *item = reply->responses[i];
        bool zstd = item->compressor == REAPI__COMPRESSOR__ZSTD;
        struct digest digest;
        if (!reapi_digest_read(item->digest, &digest, err))
            return false;
        if (!rpc_status_check(item->status, err))
            return note_refusal(traffic);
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
    struct traffic traffic = {op, get_batch, get_stream, .sink = sink};
    if (!read_limit(&traffic))
        return false;
    const struct wait_limit *given = op->wait;
    struct wait_limit wait = *given;
    uint64_t size = 0;
    EACH (digest, blobs)
        size += digest->size;
    if (size > SMALL_DOWNLOAD)
        wait.purpose = WAIT_DOWNLOAD;
    op->wait = &wait;
    bool moved = move_blobs(&traffic, blobs);
    op->wait = given;
    return moved;
}

static bool put_batch(struct traffic *traffic, const struct digests *blobs)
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
    if (!reply)
        return note_refusal(traffic);
    /* A blob that fails its digest would fail as a stream too. */
    for (size_t i = 0; i < reply->n_responses; i++)
        if (!rpc_status_check(reply->responses[i]->status, &op->err))
            return op->err.code == ERR_LIMIT && note_refusal(traffic);
    return true;
}

static size_t piece_size(const struct traffic *traffic, const struct rpc_stream *stream)
{
    uint64_t size = smaller(smaller(PIECE_SIZE, traffic->limit / 2), stream->piece_size);
    return size < SMALLEST_PIECE ? SMALLEST_PIECE : size;
}

/* Leaves the number of bytes sent in the request's offset. Fails only if the blob cannot be read:
 * the server may end the call early, in error or because it has the blob, and its reply says so. */
static bool send_pieces(const struct traffic *traffic, struct rpc_stream *stream,
                        Google__WriteRequest *request, void *blob)
{
    AUTO_FREE char *piece = xmalloc(PIECE_SIZE);
    for (bool taken = true; taken && !request->finish_write;) {
        size_t room = piece_size(traffic, stream), got = 0;
        if (!traffic->source->read(blob, piece, room, &got, &traffic->op->err))
            return false;
        request->data = field_of((struct bytes){piece, got});
        request->finish_write = got < room;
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
    bool read = send_pieces(traffic, &stream, &request, blob);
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
    struct traffic traffic = {op, put_batch, put_stream, .source = source};
    return read_limit(&traffic) && move_blobs(&traffic, blobs);
}
