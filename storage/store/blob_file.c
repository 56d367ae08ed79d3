#include "storage/store/blob_file.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    BLOB_VERSION = 1,
    CHUNK_SIZE = 120 << 10, /* Below the size at which malloc() maps fresh pages. */
    LEVEL = 1,
    MAX_WINDOW_LOG = 25, /* Bounds the memory that an uploaded frame can ask for. */
};

struct header {
    char magic[3];
    uint8_t version;
    uint32_t reserved;
    uint64_t size, stored, checksum;
};

/* The blob's name is part of the sum, so a file under another blob's name fails too. */
static XXH3_state_t *start_checksum(const struct digest *digest)
{
    XXH3_state_t *state = xcheck(XXH3_createState());
    XXH3_64bits_reset(state);
    XXH3_64bits_update(state, digest->hash, HASH_SIZE);
    return state;
}

static uint64_t most_stored(uint64_t size)
{
    return size + size / 8 + 4096;
}

static ZSTD_DCtx *new_decompressor(void)
{
    ZSTD_DCtx *decompressor = xcheck(ZSTD_createDCtx());
    ZSTD_DCtx_setParameter(decompressor, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    return decompressor;
}

bool blob_writer_start(struct blob_writer *writer, const char *path, const struct digest *expected,
                       enum encoding input, struct error *err)
{
    *writer = (struct blob_writer){.expected = *expected};
    if (!atomic_file_open(&writer->out, path, 0600, err))
        return false;
    hasher_start(&writer->hasher);
    writer->checksum = start_checksum(expected);
    writer->chunk = xmalloc(CHUNK_SIZE);
    if (input == ENCODING_ZSTD) {
        writer->decompressor = new_decompressor();
    } else {
        writer->compressor = xcheck(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setPledgedSrcSize(writer->compressor, expected->size);
    }
    return lseek(writer->out.fd, sizeof(struct header), SEEK_SET) > 0 ||
           FAIL_ERRNO(err, "cannot write a blob");
}

static bool mismatch(const struct blob_writer *writer, const char *how, struct error *err)
{
    return FAIL(err, ERR_CORRUPT, "the contents do not match the digest %s/%" PRIu64 ": %s",
                digest_hex(&writer->expected).text, writer->expected.size, how);
}

static bool add_plain(struct blob_writer *writer, struct bytes data, struct error *err)
{
    hasher_add(&writer->hasher, data.data, data.size);
    return writer->hasher.size <= writer->expected.size || mismatch(writer, "too long", err);
}

static bool add_stored(struct blob_writer *writer, struct bytes data, struct error *err)
{
    writer->stored += data.size;
    if (writer->stored > most_stored(writer->expected.size))
        return mismatch(writer, "the zstd stream is far longer than its contents", err);
    XXH3_64bits_update(writer->checksum, data.data, data.size);
    return fd_write_all(writer->out.fd, data, err) || FAIL_IN(err, "storing a blob");
}

static bool pack(struct blob_writer *writer, struct bytes data, ZSTD_EndDirective end,
                 struct error *err)
{
    ZSTD_inBuffer input = {data.data, data.size, 0};
    for (size_t left = 1; end == ZSTD_e_end ? left > 0 : input.pos < input.size;) {
        ZSTD_outBuffer output = {writer->chunk, CHUNK_SIZE, 0};
        left = ZSTD_compressStream2(writer->compressor, &output, &input, end);
        if (ZSTD_isError(left))
            return FAIL(err, ERR_IO, "cannot compress a blob: %s", ZSTD_getErrorName(left));
        if (!add_stored(writer, (struct bytes){writer->chunk, output.pos}, err))
            return false;
    }
    return true;
}

static bool unpack(struct blob_writer *writer, struct bytes data, struct error *err)
{
    ZSTD_inBuffer input = {data.data, data.size, 0};
    for (bool full = false; input.pos < input.size || (full && writer->frame_open);) {
        ZSTD_outBuffer output = {writer->chunk, CHUNK_SIZE, 0};
        size_t hint = ZSTD_decompressStream(writer->decompressor, &output, &input);
        if (ZSTD_isError(hint))
            return mismatch(writer, ZSTD_getErrorName(hint), err);
        writer->frame_open = hint != 0;
        full = output.pos == output.size;
        if (!add_plain(writer, (struct bytes){writer->chunk, output.pos}, err))
            return false;
    }
    return true;
}

bool blob_writer_add(struct blob_writer *writer, struct bytes data, struct error *err)
{
    if (writer->decompressor)
        return unpack(writer, data, err) && add_stored(writer, data, err);
    return add_plain(writer, data, err) && pack(writer, data, ZSTD_e_continue, err);
}

bool blob_writer_finish(struct blob_writer *writer, struct error *err)
{
    struct digest actual = hasher_finish(&writer->hasher);
    if (actual.size < writer->expected.size || writer->frame_open)
        return mismatch(writer, "too short", err);
    if (!digest_equal(&actual, &writer->expected))
        return mismatch(writer, "another hash", err);
    if (writer->compressor && !pack(writer, bytes_of(""), ZSTD_e_end, err))
        return false;
    struct header header = {.magic = {'C', 'B', 'B'},
                            .version = BLOB_VERSION,
                            .size = htole64(actual.size),
                            .stored = htole64(writer->stored),
                            .checksum = htole64(XXH3_64bits_digest(writer->checksum))};
    writer->stored += sizeof header;
    return pwrite(writer->out.fd, &header, sizeof header, 0) == sizeof header ||
           FAIL_ERRNO(err, "cannot write a blob");
}

void blob_writer_release(struct blob_writer *writer)
{
    atomic_file_release(&writer->out);
    XXH3_freeState(writer->checksum);
    ZSTD_freeCCtx(writer->compressor);
    ZSTD_freeDCtx(writer->decompressor);
    free(writer->chunk);
    *writer = (struct blob_writer){0};
}

static bool damaged(const char *how, struct error *err)
{
    return FAIL(err, ERR_CORRUPT, "a stored blob is damaged: %s", how);
}

static bool read_exactly(int fd, void *data, size_t size, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, (char *)data + done, size - done);
        if (got == 0)
            return damaged("it is cut short", err);
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return FAIL_ERRNO(err, "cannot read a blob");
    }
    return true;
}

bool blob_reader_start(struct blob_reader *reader, int fd, const struct digest *digest,
                       enum encoding output, struct error *err)
{
    *reader = (struct blob_reader){.open = true, .fd = fd, .plain_left = digest->size};
    struct header header;
    if (!read_exactly(fd, &header, sizeof header, err))
        return false;
    if (memcmp(header.magic, "CBB", sizeof header.magic) != 0 || header.version != BLOB_VERSION ||
        le64toh(header.size) != digest->size || !header.stored ||
        le64toh(header.stored) > most_stored(digest->size))
        return damaged("its header is wrong", err);
    reader->stored_left = le64toh(header.stored);
    reader->expected_checksum = le64toh(header.checksum);
    reader->checksum = start_checksum(digest);
    if (output == ENCODING_PLAIN) {
        reader->decompressor = new_decompressor();
        reader->chunk =
            xmalloc(reader->stored_left < CHUNK_SIZE ? reader->stored_left : CHUNK_SIZE);
    }
    return true;
}

static bool read_stored(struct blob_reader *reader, char *out, size_t room, size_t *got,
                        struct error *err)
{
    *got = reader->stored_left < room ? reader->stored_left : room;
    if (!read_exactly(reader->fd, out, *got, err))
        return false;
    XXH3_64bits_update(reader->checksum, out, *got);
    reader->stored_left -= *got;
    return reader->stored_left ||
           XXH3_64bits_digest(reader->checksum) == reader->expected_checksum ||
           damaged("its checksum is wrong", err);
}

static bool refill(struct blob_reader *reader, struct error *err)
{
    reader->input = (ZSTD_inBuffer){reader->chunk, 0, 0};
    return read_stored(reader, reader->chunk, CHUNK_SIZE, &reader->input.size, err);
}

bool blob_reader_read(struct blob_reader *reader, char *out, size_t room, size_t *got,
                      struct error *err)
{
    if (!reader->decompressor)
        return read_stored(reader, out, room, got, err);
    ZSTD_outBuffer output = {out, reader->plain_left < room ? reader->plain_left : room, 0};
    while (output.pos < output.size) {
        if (reader->input.pos == reader->input.size && !refill(reader, err))
            return false;
        size_t before = output.pos + reader->input.pos;
        size_t hint = ZSTD_decompressStream(reader->decompressor, &output, &reader->input);
        if (ZSTD_isError(hint) || before == output.pos + reader->input.pos)
            return damaged("it does not unpack", err);
    }
    *got = output.pos;
    reader->plain_left -= output.pos;
    while (!reader->plain_left && reader->stored_left)
        if (!refill(reader, err))
            return false;
    return true;
}

void blob_reader_release(struct blob_reader *reader)
{
    if (reader->open)
        close(reader->fd);
    XXH3_freeState(reader->checksum);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader->chunk);
    *reader = (struct blob_reader){0};
}

bool blob_file_check(int fd, const struct digest *digest, struct error *err)
{
    AUTO(blob_reader) reader = {0};
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    if (!blob_reader_start(&reader, fd, digest, ENCODING_PLAIN, err))
        return false;
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t got = CHUNK_SIZE; got == CHUNK_SIZE; hasher_add(&hasher, chunk, got))
        if (!blob_reader_read(&reader, chunk, CHUNK_SIZE, &got, err))
            return false;
    struct digest actual = hasher_finish(&hasher);
    return (digest_equal(&actual, digest) && read(fd, chunk, 1) == 0) ||
           FAIL(err, ERR_CORRUPT, "its contents do not match its name");
}
