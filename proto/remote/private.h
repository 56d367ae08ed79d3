/* What the files of the REAPI client share. */
#pragma once

#include "proto/remote/remote.h"
#include "proto/wire/methods.h"

enum {
    REMOTE_PIECE_SIZE = 256 << 10,
    REMOTE_BATCH_ITEM_COST = 256, /* What a blob adds to a batch besides its bytes, generously. */
};

struct remote {
    struct arena arena;
    const char *url, *instance;
    bool balanced, plain_downloads;
    struct rpc_channel *channel;

    pthread_mutex_t lock;
    struct remote_features features;
    int64_t features_until_ms;
    int64_t skip_until_ms; /* 0 while the service is well. */
    struct error skip_cause;
    struct sighting *sightings;
};

/* Every exchange lies between these two. remote_end() returns `succeeded`, and takes the cause from
 * `cause`, which is never NULL. */
MUST_CHECK bool remote_begin(struct remote *remote, const struct rpc_wait *wait, struct error *err);
bool remote_end(struct remote *remote, int64_t started_ms, bool succeeded, struct error *cause,
                struct error *err);

/* INSTANCE/[uploads/UUID/]blobs/HASH/SIZE, or the same for compressed-blobs/zstd. */
const char *remote_resource(const struct remote *remote, struct arena *arena,
                            const struct digest *digest, bool zstd, bool upload);

typedef bool remote_group_fn(void *context, const struct digests *group, bool batch,
                             struct error *err);
/* Splits blobs into batches, and single ones that are too large for a batch. */
MUST_CHECK bool remote_group(const struct digests *blobs, uint64_t batch_size,
                             remote_group_fn *handle, void *context, struct error *err);
