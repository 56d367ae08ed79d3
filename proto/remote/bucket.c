/* The kind of remote that is a bucket of signed entries. The row of its scheme says which bucket.
 */
#include "proto/remote/kind.h"

#include "common/clock.h"
#include "proto/signed/signed_bucket.h"

static void *open_bucket(const struct remote_config *config, struct error *err)
{
    const struct remote_scheme *scheme = remote_scheme_of(config->url, err);
    return scheme ? signed_bucket_open(scheme->bucket, config, err) : NULL;
}

static void close_bucket(void *state)
{
    signed_bucket_close(state);
}

static bool read_features(struct remote_op *op, struct remote_features *features)
{
    features->zstd = true;
    return signed_bucket_read_decisions(op->state, op->wait, &op->err) &&
           signed_bucket_writes(op->state, op->wait, &features->accepts_results, &op->err);
}

static bool get_signed(struct remote_op *op, const struct digest *action,
                       const struct blob_sink *sink, struct signed_entry *entry)
{
    return signed_bucket_get(op->state, op->wait, action, sink, op->arena, entry, &op->err);
}

static bool put_signed(struct remote_op *op, const struct outgoing_entry *entry,
                       const struct blob_source *source)
{
    return signed_bucket_put(op->state, op->wait, entry, source, &op->err);
}

static bool get_blobs(struct remote_op *op, const struct digests *blobs,
                      const struct blob_sink *sink)
{
    EACH (blob, blobs) {
        op->sent_ms = clock_steady_ms();
        if (!signed_bucket_get_blob(op->state, op->wait, blob, sink, &op->err))
            return false;
    }
    return true;
}

static Cubby__SyncResponse *read_decisions(struct remote_op *op, Cubby__SyncRequest *request)
{
    return signed_bucket_read_decisions(op->state, op->wait, &op->err)
               ? signed_bucket_withdrawn(op->state, request, op->arena)
               : NULL;
}

const struct remote_kind signed_bucket_kind = {
    .open = open_bucket,
    .close = close_bucket,
    .features = read_features,
    .get_signed = get_signed,
    .put_signed = put_signed,
    .get_blobs = get_blobs,
    .read_decisions = read_decisions,
};
