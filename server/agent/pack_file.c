#include "server/agent/pack_file.h"

#include "common/file.h"
#include "common/text.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define WORD "cubby-pack "
#define HEADING WORD "1\n"

struct __attribute__((packed)) record_head {
    uint8_t type;
    uint64_t size; /* Little-endian, as is the checksum that follows the contents. */
};

enum {
    HEADING_SIZE = sizeof HEADING - 1,
    RECORD_OVERHEAD = sizeof(struct record_head) + sizeof(uint64_t),
};

static bool flush(struct pack_writer *writer, struct error *err)
{
    bool written = fd_write_all(writer->fd, buf_bytes(&writer->pending), err);
    buf_clear(&writer->pending);
    return written || FAIL_IN(err, "writing the pack");
}

bool pack_writer_start(struct pack_writer *writer, int fd, struct error *err)
{
    *writer = (struct pack_writer){fd, HEADING_SIZE, .checksum = xcheck(XXH3_createState())};
    buf_add_text(&writer->pending, HEADING);
    return flush(writer, err);
}

/* The record's offset seeds its checksum, so none can go missing or move unnoticed. */
void pack_record_begin(struct pack_writer *writer, enum pack_record_type type, uint64_t size)
{
    struct record_head head = {(uint8_t)type, htole64(size)};
    writer->record_size = RECORD_OVERHEAD + size;
    XXH3_64bits_reset_withSeed(writer->checksum, writer->size);
    XXH3_64bits_update(writer->checksum, &head, sizeof head);
    buf_add(&writer->pending, &head, sizeof head);
}

bool pack_record_add(struct pack_writer *writer, struct bytes data, struct error *err)
{
    XXH3_64bits_update(writer->checksum, data.data, data.size);
    buf_add(&writer->pending, data.data, data.size);
    return writer->pending.size < PACK_PIECE_SIZE || flush(writer, err);
}

bool pack_record_end(struct pack_writer *writer, struct error *err)
{
    uint64_t checksum = htole64(XXH3_64bits_digest(writer->checksum));
    buf_add(&writer->pending, &checksum, sizeof checksum);
    writer->size += writer->record_size;
    if (++writer->records > PACK_MAX_RECORDS)
        return FAIL(err, ERR_LIMIT, "a pack cannot have more than %d entries and blobs",
                    PACK_MAX_RECORDS);
    return flush(writer, err);
}

bool pack_record_abandon(struct pack_writer *writer, struct error *err)
{
    buf_clear(&writer->pending);
    return (ftruncate(writer->fd, (off_t)writer->size) == 0 &&
            lseek(writer->fd, (off_t)writer->size, SEEK_SET) >= 0) ||
           FAIL_ERRNO(err, "cannot write the pack");
}

bool pack_record_write(struct pack_writer *writer, enum pack_record_type type, struct bytes data,
                       struct error *err)
{
    pack_record_begin(writer, type, data.size);
    return pack_record_add(writer, data, err) && pack_record_end(writer, err);
}

void pack_writer_release(struct pack_writer *writer)
{
    XXH3_freeState(writer->checksum);
    buf_release(&writer->pending);
}

static bool cut_short(struct error *err)
{
    return FAIL(err, ERR_CORRUPT, "the pack is truncated: it does not end with its end mark");
}

bool pack_read(int fd, struct pack_span *rest, size_t most, struct buf *out, struct error *err)
{
    size_t size = rest->size < most ? rest->size : most;
    buf_clear(out);
    while (out->size < size) {
        size_t left = size - out->size;
        ssize_t got = pread(fd, buf_reserve(out, left), left, (off_t)(rest->offset + out->size));
        if (got <= 0)
            return got ? FAIL_ERRNO(err, "cannot read the pack") : cut_short(err);
        buf_commit(out, (size_t)got);
    }
    *rest = (struct pack_span){rest->offset + size, rest->size - size};
    return true;
}

struct reader {
    int fd;
    XXH3_state_t *checksum;
    struct buf piece;
};

static void reader_release(struct reader *reader)
{
    XXH3_freeState(reader->checksum);
    buf_release(&reader->piece);
}

static bool read_at(struct reader *reader, uint64_t offset, void *out, size_t size,
                    struct error *err)
{
    if (!pack_read(reader->fd, &(struct pack_span){offset, size}, size, &reader->piece, err))
        return false;
    memcpy(out, reader->piece.data, size);
    return true;
}

static bool check_heading(struct reader *reader, uint64_t size, struct error *err)
{
    if (!size)
        return FAIL(err, ERR_CORRUPT, "it is empty, and so not a pack");
    if (!pack_read(reader->fd, &(struct pack_span){0, size}, HEADING_SIZE, &reader->piece, err))
        return false;
    if (memcmp(reader->piece.data, HEADING, reader->piece.size) == 0)
        return size >= HEADING_SIZE + RECORD_OVERHEAD || cut_short(err);
    const char *version = text_after(buf_text(&reader->piece), WORD);
    if (version && *version >= '1' && *version <= '9' && strspn(version, "0123456789\n") == 2)
        return FAIL(err, ERR_UNSUPPORTED, "the pack is in a later format than this release reads");
    return FAIL(err, ERR_CORRUPT, "it is not a pack, as 'cubby export' writes them");
}

static bool damaged(uint64_t offset, const char *how, struct error *err)
{
    return FAIL(err, ERR_CORRUPT, "the pack is damaged: the record at byte %" PRIu64 " %s", offset,
                how);
}

/* The record at `offset` must end before `end`. Returns its type and its contents' place. */
static bool check_record(struct reader *reader, uint64_t offset, uint64_t end, uint8_t *type,
                         struct pack_span *contents, struct error *err)
{
    struct record_head head;
    uint64_t checksum = 0;
    if (!read_at(reader, offset, &head, sizeof head, err))
        return false;
    *type = head.type;
    *contents = (struct pack_span){offset + sizeof head, le64toh(head.size)};
    if (end - offset < RECORD_OVERHEAD || contents->size > end - offset - RECORD_OVERHEAD)
        return damaged(offset, "is longer than the rest of the file", err);
    if (head.type == PACK_ENTRY && contents->size > PACK_MAX_ENTRY)
        return FAIL(err, ERR_LIMIT, "the pack has an entry of more than %d MiB",
                    PACK_MAX_ENTRY >> 20);
    XXH3_64bits_reset_withSeed(reader->checksum, offset);
    XXH3_64bits_update(reader->checksum, &head, sizeof head);
    for (struct pack_span rest = *contents; rest.size;) {
        if (!pack_read(reader->fd, &rest, PACK_PIECE_SIZE, &reader->piece, err))
            return false;
        XXH3_64bits_update(reader->checksum, reader->piece.data, reader->piece.size);
    }
    return read_at(reader, contents->offset + contents->size, &checksum, sizeof checksum, err) &&
           (le64toh(checksum) == XXH3_64bits_digest(reader->checksum) ||
            damaged(offset, "fails its checksum", err));
}

static bool read_blob_name(struct reader *reader, struct pack_span contents, struct pack_blob *blob,
                           struct error *err)
{
    struct pack_blob_name name;
    if (!read_at(reader, contents.offset, &name, sizeof name, err))
        return false;
    memcpy(blob->digest.hash, name.hash, HASH_SIZE);
    blob->digest.size = le64toh(name.size);
    blob->frames = (struct pack_span){contents.offset + sizeof name, contents.size - sizeof name};
    return true;
}

bool pack_index_read(struct arena *arena, int fd, struct pack_index *index, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return FAIL(err, ERR_IO, "it is not a plain file");
    *index = (struct pack_index){.size = (uint64_t)status.st_size};
    AUTO(reader) reader = {fd, .checksum = xcheck(XXH3_createState())};
    if (!check_heading(&reader, index->size, err))
        return false;

    uint8_t type = 0;
    struct pack_span contents;
    uint64_t end = index->size - RECORD_OVERHEAD;
    if (!check_record(&reader, end, index->size, &type, &contents, NULL) || type != PACK_END)
        return cut_short(err);
    for (uint64_t offset = HEADING_SIZE; offset < end; offset += RECORD_OVERHEAD + contents.size) {
        struct pack_blob blob;
        if (index->blobs.count + index->entries.count == PACK_MAX_RECORDS)
            return FAIL(err, ERR_LIMIT, "the pack has more than %d entries and blobs",
                        PACK_MAX_RECORDS);
        if (!check_record(&reader, offset, end, &type, &contents, err))
            return false;
        if (type == PACK_ENTRY)
            PUSH(arena, &index->entries, contents);
        else if (type != PACK_BLOB || contents.size <= sizeof(struct pack_blob_name))
            return damaged(offset, "is neither an entry nor a blob", err);
        else if (read_blob_name(&reader, contents, &blob, err))
            PUSH(arena, &index->blobs, blob);
        else
            return false;
    }
    return true;
}
