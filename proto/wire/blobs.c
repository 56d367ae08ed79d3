#include "proto/wire/blobs.h"

#include <unistd.h>

enum {
    FRAME_ALLOWANCE = 256 /* So that a small blob which does not compress takes one read. */
};

bool blob_source_read(const struct blob_source *source, const struct digest *digest, bool zstd,
                      struct buf *out, struct error *err)
{
    void *blob = source->open(source->context, digest, zstd, err);
    if (!blob)
        return false;
    size_t room = digest->size + FRAME_ALLOWANCE, got = room;
    bool read = true;
    while (got == room && (read = source->read(blob, buf_reserve(out, room), room, &got, err)))
        buf_commit(out, got);
    source->close(blob);
    return read;
}

bool blob_sink_write(const struct blob_sink *sink, const struct digest *digest, bool zstd,
                     struct bytes data, struct error *err)
{
    void *blob = sink->open(sink->context, digest, zstd, err);
    return blob && sink->close(blob, !data.size || sink->write(blob, data, err), err);
}

bool blob_file_read(int fd, uint64_t offset, char *out, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, out + done, size - done, (off_t)(offset + done));
        if (got <= 0)
            return got ? FAIL_ERRNO(err, "cannot read the file to upload")
                       : FAIL(err, ERR_CORRUPT, "the file to upload is shorter than its digest");
        done += (size_t)got;
    }
    return true;
}
