#include "proto/bucket/download.h"

#include "proto/bucket/layout.h"

enum {
    MAX_WINDOW_LOG = 25, /* Unpacking takes at most 32 MiB. */
    FRAME_ALLOWANCE = 4 << 10,
};

uint64_t download_limit(const struct download *download)
{
    uint64_t size = download->digest->size;
    return download->zstd ? size + size / 8 + FRAME_ALLOWANCE : size;
}

bool download_start(void *context, struct error *err)
{
    struct download *download = context;
    const struct blob_sink *sink = download->sink;
    download_release(download);
    if (download->zstd && !sink->takes_zstd) {
        download->unpacker = xcheck(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(download->unpacker, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    }
    download->blob =
        sink->open(sink->context, download->digest, download->zstd && sink->takes_zstd, err);
    return download->blob;
}

bool download_write(void *context, struct bytes piece, struct error *err)
{
    struct download *download = context;
    if (!download->unpacker)
        return download->sink->write(download->blob, piece, err);
    ZSTD_inBuffer input = {piece.data, piece.size, 0};
    ZSTD_outBuffer output = {buf_reserve(&download->piece, BLOB_PIECE_SIZE), BLOB_PIECE_SIZE, 0};
    while (input.pos < input.size || output.pos == output.size) {
        output.pos = 0;
        size_t result = ZSTD_decompressStream(download->unpacker, &output, &input);
        if (ZSTD_isError(result))
            return FAIL(err, ERR_CORRUPT, "the blob %s cannot be unpacked: %s",
                        digest_hex(download->digest).text, ZSTD_getErrorName(result));
        if ((download->unpacked += output.pos) > download->digest->size)
            return FAIL(err, ERR_CORRUPT, "the blob %s is longer than its digest says",
                        digest_hex(download->digest).text);
        if (output.pos &&
            !download->sink->write(download->blob, (struct bytes){output.dst, output.pos}, err))
            return false;
    }
    return true;
}

bool download_finish(struct download *download, struct error *err)
{
    void *blob = download->blob;
    download->blob = NULL;
    return download->sink->close(blob, true, err);
}

void download_release(struct download *download)
{
    if (download->blob)
        download->sink->close(download->blob, false, &(struct error){0});
    ZSTD_freeDCtx(download->unpacker);
    buf_release(&download->piece);
    *download = (struct download){download->sink, download->digest, .zstd = download->zstd};
}
