/* A patch describes a blob by another, its base: it is a zstd frame whose prefix is the base.
 * Making one and applying one both hold the two blobs in memory. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

enum {
    PATCH_MAX_BLOB = 64 << 20,  /* For a base too. */
    PATCH_MAX_WORK = 256 << 20, /* The blobs and bases of one request, together. */
};

/* Fails with ERR_LIMIT if the patch would be longer than `most`. */
MUST_CHECK bool patch_make(struct bytes base, struct bytes blob, size_t most, struct buf *patch,
                           struct error *err);
/* Fails with ERR_CORRUPT unless that gives `size` bytes. The caller checks their digest. */
MUST_CHECK bool patch_apply(struct bytes base, struct bytes patch, size_t size, struct buf *blob,
                            struct error *err);
