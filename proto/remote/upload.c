/* Sending blobs, by BatchUpdateBlobs and ByteStream.Write. */
#include "proto/remote/private.h"

#include "common/clock.h"

struct upload {
    struct remote *remote;
    const struct rpc_wait *wait;
    struct remote_features features;
    remote_send_fn *send;
    void *context;
};

struct gathered {
    struct blob_out out;
    struct buf *data;
};

static bool gather(struct blob_out *out, struct bytes piece, struct error *err)
{
    (void)err;
    buf_add(((struct gathered *)out)->data, piece.data, piece.size);
    return true;
}

static bool send_batch(struct upload *upload, const struct digests *blobs, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(buf) data = {0};
    Reapi__BatchUpdateBlobsRequest request = REAPI__BATCH_UPDATE_BLOBS_REQUEST__INIT;
    request.instance_name = field_of_text(upload->remote->instance);
    EACH (digest, blobs) {
        struct gathered blob = {{*digest, upload->features.zstd_batches && digest->size, gather},
                                &data};
        buf_clear(&data);
        if (!upload->send(upload->context, &blob.out, err))
            return false;
        Reapi__BatchUpdateBlobsRequest__Item *item =
            message_new(&arena, &reapi__batch_update_blobs_request__item__descriptor);
        item->digest = reapi_digest_of(&arena, digest);
        item->data = field_of((struct bytes){arena_copy(&arena, data.data, data.size), data.size});
        item->compressor = blob.out.zstd ? REAPI__COMPRESSOR__ZSTD : REAPI__COMPRESSOR__IDENTITY;
        MESSAGE_ADD(&arena, &request, requests, item);
    }
    struct rpc_unary call = {METHOD_BATCH_UPDATE, &request.base,
                             &reapi__batch_update_blobs_response__descriptor, 0};
    const Reapi__BatchUpdateBlobsResponse *reply =
        remote_call(upload->remote, &call, upload->wait, &arena, err);
    for (size_t i = 0; reply && i < reply->n_responses; i++)
        if (!rpc_status_check(reply->responses[i]->status, err))
            return FAIL_IN(err, "%s", upload->remote->url);
    return reply;
}

struct streamed {
    struct blob_out out;
    struct rpc_stream *stream;
    const char *resource;
    int64_t offset;
    bool refused; /* The server has ended the call: in error, or because it has the blob. */
};

static bool send_piece(struct streamed *blob, struct bytes piece, bool last)
{
    Google__WriteRequest request = GOOGLE__WRITE_REQUEST__INIT;
    request.resource_name = field_of_text(blob->offset ? NULL : blob->resource);
    request.write_offset = blob->offset;
    request.data = field_of(piece);
    request.finish_write = last;
    blob->offset += (int64_t)piece.size;
    blob->refused = !rpc_stream_send(blob->stream, &request.base, last);
    return !blob->refused;
}

static bool stream_out(struct blob_out *out, struct bytes data, struct error *err)
{
    for (size_t done = 0; done < data.size; done += REMOTE_PIECE_SIZE) {
        size_t size = data.size - done < REMOTE_PIECE_SIZE ? data.size - done : REMOTE_PIECE_SIZE;
        if (!send_piece((struct streamed *)out, (struct bytes){data.data + done, size}, false))
            return FAIL(err, ERR_UNAVAILABLE, "the upload was cut off");
    }
    return true;
}

static bool send_stream(struct upload *upload, const struct digest *digest, struct error *err)
{
    struct remote *remote = upload->remote;
    if (!remote_begin(remote, upload->wait, err))
        return false;
    int64_t started = clock_steady_ms();
    AUTO(arena) arena = {0};
    AUTO(rpc_stream) stream = {0};
    rpc_stream_start(&stream, remote->channel, METHOD_WRITE, upload->wait);
    bool zstd = upload->features.zstd_streams;
    struct streamed blob = {.out = {*digest, zstd, stream_out},
                            .stream = &stream,
                            .resource = remote_resource(remote, &arena, digest, zstd, true)};
    if (upload->send(upload->context, &blob.out, err))
        send_piece(&blob, bytes_of(""), true);
    else if (!blob.refused)
        return false;

    const Google__WriteResponse *reply = rpc_stream_receive(
        &stream, &google__write_response__descriptor, (uint64_t)blob.offset, &arena);
    struct error cause = {0};
    bool stored =
        rpc_stream_finish(&stream, &cause) &&
        ((reply &&
          (reply->committed_size == (int64_t)digest->size ||
           (zstd && (reply->committed_size == -1 || reply->committed_size == blob.offset)))) ||
         FAIL(&cause, ERR_IO, "only a part of a blob was stored"));
    return remote_end(remote, started, stored, &cause, err);
}

static bool send_group(void *upload, const struct digests *group, bool batch, struct error *err)
{
    return batch ? send_batch(upload, group, err) : send_stream(upload, group->items, err);
}

bool remote_upload(struct remote *remote, const struct rpc_wait *wait, const struct digests *blobs,
                   remote_send_fn *send, void *context, struct error *err)
{
    struct upload upload = {.remote = remote, .wait = wait, .send = send, .context = context};
    return !blobs->count ||
           (remote_features(remote, wait, &upload.features, err) &&
            remote_group(blobs, upload.features.batch_size, send_group, &upload, err));
}
