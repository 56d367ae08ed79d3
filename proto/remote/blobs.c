/* The source for plain bytes in memory or in a file. */
#include "proto/remote/remote.h"

#include "common/table.h"

#include <stdlib.h>
#include <zstd.h>

enum {
    PIECE_SIZE = 256 << 10
};

struct plain_blob {
    ZSTD_inBuffer input; /* The whole of a blob in memory, or a piece of a file. */
    ZSTD_CCtx *packer;   /* NULL if the bytes go out as they are. */
    bool ended;
    int fd;
    uint64_t offset, unread; /* Of the file. */
    char piece[];
};

static struct plain_blob *plain_new(size_t piece_size, bool zstd)
{
    struct plain_blob *blob = xmalloc(sizeof *blob + piece_size);
    *blob = (struct plain_blob){.packer = zstd ? ZSTD_createCCtx() : NULL};
    if (zstd && !blob->packer)
        abort();
    return blob;
}

static void *open_bytes(void *by_digest, const struct digest *digest, bool zstd, struct error *err)
{
    (void)err;
    const struct bytes *data = table_get(by_digest, digest_key(digest));
    struct plain_blob *blob = plain_new(0, zstd);
    blob->input = (ZSTD_inBuffer){data->data, data->size, 0};
    return blob;
}

static void *open_file(void *fd, const struct digest *digest, bool zstd, struct error *err)
{
    (void)err;
    struct plain_blob *blob = plain_new(PIECE_SIZE, zstd);
    blob->fd = *(const int *)fd;
    blob->unread = digest->size;
    return blob;
}

static bool read_piece(struct plain_blob *blob, struct error *err)
{
    size_t size = blob->unread < PIECE_SIZE ? blob->unread : PIECE_SIZE;
    if (!blob_file_read(blob->fd, blob->offset, blob->piece, size, err))
        return false;
    blob->input = (ZSTD_inBuffer){blob->piece, size, 0};
    blob->offset += size;
    blob->unread -= size;
    return true;
}

/* As ZSTD_compressStream2(), it returns 0 once all of the input is out. */
static size_t copy_stream(ZSTD_outBuffer *output, ZSTD_inBuffer *input)
{
    size_t left = input->size - input->pos, room = output->size - output->pos;
    size_t size = left < room ? left : room;
    if (size)
        memcpy((char *)output->dst + output->pos, (const char *)input->src + input->pos, size);
    input->pos += size;
    output->pos += size;
    return left - size;
}

static bool read_plain(void *opened, char *out, size_t room, size_t *got, struct error *err)
{
    struct plain_blob *blob = opened;
    ZSTD_outBuffer output = {out, room, 0};
    while (output.pos < room && !blob->ended) {
        if (blob->input.pos == blob->input.size && blob->unread && !read_piece(blob, err))
            return false;
        size_t left = blob->packer
                          ? ZSTD_compressStream2(blob->packer, &output, &blob->input,
                                                 blob->unread ? ZSTD_e_continue : ZSTD_e_end)
                          : copy_stream(&output, &blob->input);
        if (ZSTD_isError(left))
            return FAIL(err, ERR_IO, "cannot compress a blob: %s", ZSTD_getErrorName(left));
        blob->ended = !left && !blob->unread;
    }
    *got = output.pos;
    return true;
}

static void close_plain(void *opened)
{
    struct plain_blob *blob = opened;
    ZSTD_freeCCtx(blob->packer);
    free(blob);
}

bool remote_put_bytes(struct remote *remote, const struct wait_limit *wait,
                      const struct bytes *blobs, size_t count, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(table) by_digest = {0};
    struct digests digests = {0};
    for (size_t i = 0; i < count; i++) {
        struct digest *digest = NEW(&arena, struct digest);
        *digest = digest_of(blobs[i]);
        table_put(&by_digest, digest_key(digest), (void *)&blobs[i]);
        PUSH(&arena, &digests, *digest);
    }
    digests_unique(&digests);
    struct blob_source source = {open_bytes, read_plain, close_plain, &by_digest};
    return remote_put_blobs(remote, wait, &digests, &source, err);
}

bool remote_put_file(struct remote *remote, const struct wait_limit *wait,
                     const struct digest *digest, int fd, struct error *err)
{
    struct digests one = digests_one(digest);
    struct blob_source source = {open_file, read_plain, close_plain, &fd};
    return remote_put_blobs(remote, wait, &one, &source, err);
}
