/* Uploads of plain bytes, from memory or from a file, compressed on the way. */
#include "proto/remote/private.h"

#include "common/table.h"

#include <stdlib.h>
#include <unistd.h>
#include <zstd.h>

struct source {
    ZSTD_CCtx *packer;
    char *packed;
    struct table in_memory; /* From a digest to its `struct bytes`. */
    int fd;
};

static void source_release(struct source *source)
{
    ZSTD_freeCCtx(source->packer);
    free(source->packed);
    table_release(&source->in_memory);
}

static bool emit(struct source *source, struct blob_out *out, struct bytes data, bool last,
                 struct error *err)
{
    if (!out->zstd)
        return out->write(out, data, err);
    if (!source->packer) {
        if (!(source->packer = ZSTD_createCCtx()))
            abort();
        source->packed = xmalloc(REMOTE_PIECE_SIZE);
    }
    ZSTD_inBuffer input = {data.data, data.size, 0};
    for (size_t left = 1; last ? left > 0 : input.pos < input.size;) {
        ZSTD_outBuffer output = {source->packed, REMOTE_PIECE_SIZE, 0};
        left = ZSTD_compressStream2(source->packer, &output, &input,
                                    last ? ZSTD_e_end : ZSTD_e_continue);
        if (ZSTD_isError(left))
            return FAIL(err, ERR_IO, "cannot compress a blob: %s", ZSTD_getErrorName(left));
        if (!out->write(out, (struct bytes){source->packed, output.pos}, err))
            return false;
    }
    return true;
}

/* An upload that the server cut short leaves a frame half made. */
static void restart(struct source *source)
{
    if (source->packer)
        ZSTD_CCtx_reset(source->packer, ZSTD_reset_session_only);
}

static bool send_from_memory(void *context, struct blob_out *out, struct error *err)
{
    struct source *source = context;
    const struct bytes *data = table_get(&source->in_memory, digest_key(&out->digest));
    restart(source);
    return emit(source, out, *data, true, err);
}

static bool send_from_file(void *context, struct blob_out *out, struct error *err)
{
    struct source *source = context;
    AUTO_FREE char *piece = xmalloc(REMOTE_PIECE_SIZE);
    for (uint64_t done = 0; done < out->digest.size;) {
        uint64_t left = out->digest.size - done;
        ssize_t got = pread(source->fd, piece, left < REMOTE_PIECE_SIZE ? left : REMOTE_PIECE_SIZE,
                            (off_t)done);
        if (got <= 0)
            return got ? FAIL_ERRNO(err, "cannot read the file to upload")
                       : FAIL(err, ERR_CORRUPT, "the file to upload is shorter than its digest");
        done += (uint64_t)got;
        if (!emit(source, out, (struct bytes){piece, (size_t)got}, done == out->digest.size, err))
            return false;
    }
    return true;
}

bool remote_upload_bytes(struct remote *remote, const struct rpc_wait *wait,
                         const struct bytes *blobs, size_t count, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(source) source = {0};
    struct digests digests = {0};
    for (size_t i = 0; i < count; i++) {
        struct digest *digest = NEW(&arena, struct digest);
        *digest = digest_of(blobs[i]);
        table_put(&source.in_memory, digest_key(digest), (void *)&blobs[i]);
        PUSH(&arena, &digests, *digest);
    }
    digests_unique(&digests);
    return remote_upload(remote, wait, &digests, send_from_memory, &source, err);
}

bool remote_upload_fd(struct remote *remote, const struct rpc_wait *wait,
                      const struct digest *digest, int fd, struct error *err)
{
    AUTO(source) source = {.fd = fd};
    struct digests one = digests_one(digest);
    return remote_upload(remote, wait, &one, send_from_file, &source, err);
}
