#include "server/core/patch.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    MIN_WINDOW_LOG = 10,
    LONG_BASE = 128 << 10 /* zstd's usual tables forget the start of a longer one. */
};

bool patch_make(struct bytes base, struct bytes blob, size_t most, struct buf *patch,
                struct error *err)
{
    int window_log = MIN_WINDOW_LOG;
    while ((size_t)1 << window_log < base.size + blob.size)
        window_log++;
    ZSTD_CCtx *packer = ZSTD_createCCtx();
    if (!packer)
        abort();
    ZSTD_CCtx_setParameter(packer, ZSTD_c_windowLog, window_log);
    ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, base.size > LONG_BASE);
    ZSTD_CCtx_refPrefix(packer, base.data, base.size);
    size_t room = ZSTD_compressBound(blob.size) < most ? ZSTD_compressBound(blob.size) : most;
    size_t size = ZSTD_compress2(packer, buf_reserve(patch, room), room, blob.data, blob.size);
    ZSTD_freeCCtx(packer);
    if (ZSTD_isError(size))
        return FAIL(err, ERR_LIMIT, "cannot make a patch: %s", ZSTD_getErrorName(size));
    buf_commit(patch, size);
    return true;
}

bool patch_apply(struct bytes base, struct bytes patch, size_t size, struct buf *blob,
                 struct error *err)
{
    ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    if (!unpacker)
        abort();
    ZSTD_DCtx_refPrefix(unpacker, base.data, base.size);
    size_t got =
        ZSTD_decompressDCtx(unpacker, buf_reserve(blob, size), size, patch.data, patch.size);
    ZSTD_freeDCtx(unpacker);
    if (got != size)
        return FAIL(err, ERR_CORRUPT, "a patch does not give its blob: %s",
                    ZSTD_isError(got) ? ZSTD_getErrorName(got) : "too short");
    buf_commit(blob, size);
    return true;
}
