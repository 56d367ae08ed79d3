/* Passes a blob from a bucket to a sink, and unpacks it for a sink that takes plain bytes. A stream
 * that is too long for its digest, packed or unpacked, fails with ERR_CORRUPT or ERR_LIMIT. */
#pragma once

#include "proto/wire/blobs.h"

#include <zstd.h>

struct download {
    const struct blob_sink *sink;
    const struct digest *digest;
    bool zstd; /* As the bucket keeps it. The other fields start zeroed. */

    void *blob;
    ZSTD_DCtx *unpacker;
    struct buf piece;
    uint64_t unpacked;
};

uint64_t download_limit(const struct download *download); /* Of the stream from the bucket. */
/* Drops whatever an earlier try has written. These two take a `struct download`. */
MUST_CHECK bool download_start(void *download, struct error *err);
MUST_CHECK bool download_write(void *download, struct bytes piece, struct error *err);
MUST_CHECK bool download_finish(struct download *download, struct error *err);
void download_release(struct download *download); /* Drops an unfinished blob. */
