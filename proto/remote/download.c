/* Fetching blobs, by BatchReadBlobs and ByteStream.Read. */
#include "proto/remote/private.h"

#include "common/clock.h"

struct download {
    struct remote *remote;
    const struct rpc_wait *wait;
    struct remote_features features;
    remote_receive_fn *receive;
    void *context;
};

static bool takes_zstd(const struct download *download)
{
    return download->features.zstd_streams && !download->remote->plain_downloads;
}

struct whole {
    struct blob_in in;
    struct bytes rest;
};

static bool read_whole(struct blob_in *in, struct bytes *piece, struct error *err)
{
    (void)err;
    struct whole *blob = (struct whole *)in;
    *piece = blob->rest;
    blob->rest.size = 0;
    return true;
}

static bool take_item(struct download *download, const struct digests *wanted,
                      const Reapi__BatchReadBlobsResponse__Item *item, struct digest *digest,
                      struct error *err)
{
    if (!reapi_digest_read(item->digest, digest, err) || !rpc_status_check(item->status, err))
        return false;
    bool zstd = item->compressor == REAPI__COMPRESSOR__ZSTD;
    if (!digests_have(wanted, digest) || (zstd && !takes_zstd(download)))
        return FAIL(err, ERR_CORRUPT, "it sent a blob that was not asked for");
    struct whole blob = {{*digest, zstd, read_whole}, field_bytes(item->data)};
    return download->receive(download->context, &blob.in, err);
}

static bool fetch_batch(struct download *download, const struct digests *blobs, struct error *err)
{
    AUTO(arena) arena = {0};
    Reapi__BatchReadBlobsRequest request = REAPI__BATCH_READ_BLOBS_REQUEST__INIT;
    struct rpc_unary call = {METHOD_BATCH_READ, &request.base,
                             &reapi__batch_read_blobs_response__descriptor, 0};
    request.instance_name = field_of_text(download->remote->instance);
    if (takes_zstd(download))
        MESSAGE_ADD(&arena, &request, acceptable_compressors, REAPI__COMPRESSOR__ZSTD);
    EACH (digest, blobs) {
        MESSAGE_ADD(&arena, &request, digests, reapi_digest_of(&arena, digest));
        call.reply_size += digest->size;
    }
    const Reapi__BatchReadBlobsResponse *reply =
        remote_call(download->remote, &call, download->wait, &arena, err);
    if (!reply)
        return false;
    struct digests got = {0};
    for (size_t i = 0; i < reply->n_responses; i++) {
        struct digest digest;
        if (!take_item(download, blobs, reply->responses[i], &digest, err))
            return FAIL_IN(err, "%s", download->remote->url);
        PUSH(&arena, &got, digest);
    }
    digests_unique(&got);
    return got.count == blobs->count ||
           FAIL(err, ERR_NOT_FOUND, "%s left blobs out of its reply", download->remote->url);
}

struct streamed {
    struct blob_in in;
    struct rpc_stream stream;
    struct arena arena;
};

static void streamed_release(struct streamed *blob)
{
    rpc_stream_release(&blob->stream);
    arena_release(&blob->arena);
}

static bool stream_in(struct blob_in *in, struct bytes *piece, struct error *err)
{
    struct streamed *blob = (struct streamed *)in;
    for (piece->size = 0; !piece->size;) {
        arena_release(&blob->arena);
        const Google__ReadResponse *reply = rpc_stream_receive(
            &blob->stream, &google__read_response__descriptor, REMOTE_PIECE_SIZE, &blob->arena);
        if (!reply)
            return rpc_stream_finish(&blob->stream, err);
        *piece = field_bytes(reply->data);
    }
    return true;
}

static bool fetch_stream(struct download *download, const struct digest *digest, struct error *err)
{
    struct remote *remote = download->remote;
    if (!remote_begin(remote, download->wait, err))
        return false;
    int64_t started = clock_steady_ms();
    bool zstd = takes_zstd(download);
    AUTO(streamed) blob = {.in = {*digest, zstd, stream_in}};
    Google__ReadRequest request = GOOGLE__READ_REQUEST__INIT;
    request.resource_name =
        field_of_text(remote_resource(remote, &blob.arena, digest, zstd, false));
    rpc_stream_start(&blob.stream, remote->channel, METHOD_READ, download->wait);
    rpc_stream_send(&blob.stream, &request.base, true);
    struct error cause = {0};
    bool received = download->receive(download->context, &blob.in, &cause);
    return remote_end(remote, started, received, &cause, err);
}

static bool fetch_group(void *download, const struct digests *group, bool batch, struct error *err)
{
    return batch ? fetch_batch(download, group, err) : fetch_stream(download, group->items, err);
}

bool remote_download(struct remote *remote, const struct rpc_wait *wait,
                     const struct digests *blobs, remote_receive_fn *receive, void *context,
                     struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests sorted = {0};
    EACH (digest, blobs)
        PUSH(&arena, &sorted, *digest);
    digests_unique(&sorted);
    struct download download = {
        .remote = remote, .wait = wait, .receive = receive, .context = context};
    return !sorted.count ||
           (remote_features(remote, wait, &download.features, err) &&
            remote_group(&sorted, download.features.batch_size, fetch_group, &download, err));
}
