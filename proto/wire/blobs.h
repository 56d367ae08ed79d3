/* Where a remote takes the blobs that it puts, and leaves those that it gets. Blobs pass in pieces,
 * so their size does not matter. A kind may have several open at once, and open one again to retry.
 * With `zstd` the pieces are zstd frames, and without it the plain bytes. */
#pragma once

#include "common/digests.h"

struct blob_source {
    void *(*open)(void *context, const struct digest *digest, bool zstd, struct error *err);
    /* Fills `out` unless the blob ends first. */
    bool (*read)(void *blob, char *out, size_t room, size_t *got, struct error *err);
    void (*close)(void *blob);
    void *context;
};

/* A sink verifies what it gets. */
struct blob_sink {
    void *(*open)(void *context, const struct digest *digest, bool zstd, struct error *err);
    bool (*write)(void *blob, struct bytes piece, struct error *err);
    /* Keeps the blob if all of it was written and it is sound, and says whether it did. */
    bool (*close)(void *blob, bool all_written, struct error *err);
    void *context;
    bool takes_zstd;
};

/* For a blob that is small enough to be held whole. Reading appends. */
MUST_CHECK bool blob_source_read(const struct blob_source *source, const struct digest *digest,
                                 bool zstd, struct buf *out, struct error *err);
MUST_CHECK bool blob_sink_write(const struct blob_sink *sink, const struct digest *digest,
                                bool zstd, struct bytes data, struct error *err);

/* Fails with ERR_CORRUPT if the file ends before `size` bytes are read. */
MUST_CHECK bool blob_file_read(int fd, uint64_t offset, char *out, size_t size, struct error *err);
