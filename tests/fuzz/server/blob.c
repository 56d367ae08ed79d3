/* Blob files. The parts are a blob's contents, zstd frames that claim to hold those, and damage to
 * the stored file. Whatever is read without an error must be the contents. */
#include "targets.h"

#include "storage/store/blob_file.h"

enum {
    PIECE_SIZE = 1000
};

static bool read_blob(struct bytes file, const struct digest *digest, enum encoding output,
                      struct buf *out)
{
    AUTO(blob_reader) reader = {0};
    if (!blob_reader_start(&reader, fuzz_file(file), digest, output, NULL))
        return false;
    for (size_t got = PIECE_SIZE; got == PIECE_SIZE; buf_commit(out, got))
        if (!blob_reader_read(&reader, buf_reserve(out, PIECE_SIZE), PIECE_SIZE, &got, NULL))
            return false;
    return true;
}

static bool write_blob(struct bytes data, const struct digest *digest, enum encoding input,
                       struct buf *file)
{
    AUTO(blob_writer) writer = {0};
    size_t half = data.size / 2;
    return blob_writer_start(&writer, "blob", digest, input, NULL) &&
           blob_writer_add(&writer, (struct bytes){data.data, half}, NULL) &&
           blob_writer_add(&writer, (struct bytes){data.data + half, data.size - half}, NULL) &&
           blob_writer_finish(&writer, NULL) && file_read(writer.out.temporary, file, NULL);
}

static bool reads_back(struct bytes file, struct bytes contents)
{
    AUTO(buf) plain = {0};
    AUTO(buf) frames = {0};
    struct digest digest = digest_of(contents);
    bool read = read_blob(file, &digest, ENCODING_PLAIN, &plain);
    REQUIRE(!read || bytes_equal(buf_bytes(&plain), contents));
    return read_blob(file, &digest, ENCODING_ZSTD, &frames) && read;
}

void fuzz_blob(struct fuzz *fuzz)
{
    struct bytes contents = fuzz_take(fuzz), frames = fuzz_take(fuzz), damage = fuzz_take(fuzz);
    struct digest digest = digest_of(contents);
    AUTO(buf) file = {0};
    if (!contents.size)
        return; /* The empty blob has no file. */
    if (!write_blob(frames, &digest, ENCODING_ZSTD, &file))
        REQUIRE(write_blob(contents, &digest, ENCODING_PLAIN, &file));
    REQUIRE(reads_back(buf_bytes(&file), contents));

    for (size_t i = 0; i < damage.size && i < file.size; i++)
        file.data[i] = (char)(file.data[i] ^ damage.data[i]);
    reads_back(buf_bytes(&file), contents);
    reads_back((struct bytes){file.data, damage.size < file.size ? damage.size : file.size},
               contents);
}
