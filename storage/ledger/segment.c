#include "storage/ledger/segment.h"

#include "proto/wire/message.h"

#include <endian.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

#define FRAME_MAGIC "\xcb\x45\x56"

enum {
    SEGMENT_VERSION = 1,
    MAGIC_SIZE = 3,
    COMPRESS_FROM = 1024,
    LEVEL = 3,
    MAX_EVENT_SIZE = 64 << 20,
};

struct file_header {
    char magic[MAGIC_SIZE];
    uint8_t version;
    uint32_t reserved;
    char name[LEDGER_NAME_SIZE];
    uint64_t checksum;
};

struct frame_header {
    char magic[MAGIC_SIZE];
    uint8_t compressed;
    uint32_t size;
    uint64_t serial, checksum;
};

_Static_assert(sizeof(struct file_header) == SEGMENT_HEADER_SIZE, "the header has no padding");

static uint64_t header_checksum(const struct file_header *header)
{
    return htole64(XXH3_64bits(header, offsetof(struct file_header, checksum)));
}

void segment_add_header(struct buf *out, enum segment_kind kind, const struct ledger_name *name)
{
    struct file_header header = {.magic = {'C', 'B', (char)kind}, .version = SEGMENT_VERSION};
    memcpy(header.name, name->text, sizeof header.name);
    header.checksum = header_checksum(&header);
    buf_add(out, &header, sizeof header);
}

bool segment_read_header(struct bytes file, enum segment_kind kind, struct ledger_name *name,
                         struct error *err)
{
    struct file_header header = {0};
    if (file.size >= sizeof header)
        memcpy(&header, file.data, sizeof header);
    if (memcmp(header.magic, "CB", 2) != 0 || header.magic[2] != (char)kind ||
        header.checksum != header_checksum(&header))
        return FAIL(err, ERR_CORRUPT, "its header is damaged");
    if (header.version != SEGMENT_VERSION)
        return FAIL(err, ERR_UNSUPPORTED, "the ledger was written by a later Cubby");
    *name = (struct ledger_name){0};
    memcpy(name->text, header.name, sizeof header.name);
    return true;
}

static uint64_t frame_checksum(const struct frame_header *header, const char *payload)
{
    return htole64(
        XXH3_64bits_withSeed(payload, le32toh(header->size),
                             XXH3_64bits(header, offsetof(struct frame_header, checksum))));
}

bool segment_frame_start(struct buf *out, struct bytes packed, struct error *err)
{
    if (packed.size > MAX_EVENT_SIZE)
        return FAIL(err, ERR_LIMIT, "an event of %zu bytes is too large for the ledger",
                    packed.size);
    struct frame_header header = {0};
    char *room = buf_reserve(out, sizeof header + packed.size);
    size_t size = packed.size < COMPRESS_FROM ? 0
                                              : ZSTD_compress(room + sizeof header, packed.size,
                                                              packed.data, packed.size, LEVEL);
    header.compressed = size && !ZSTD_isError(size);
    if (!header.compressed)
        memcpy(room + sizeof header, packed.data, size = packed.size);
    memcpy(header.magic, FRAME_MAGIC, sizeof header.magic);
    header.size = htole32((uint32_t)size);
    memcpy(room, &header, sizeof header);
    buf_commit(out, sizeof header + size);
    return true;
}

void segment_frame_finish(struct buf *frame, uint64_t serial)
{
    struct frame_header header;
    memcpy(&header, frame->data, sizeof header);
    header.serial = htole64(serial);
    header.checksum = frame_checksum(&header, frame->data + sizeof header);
    memcpy(frame->data, &header, sizeof header);
}

void segment_add_frame(struct buf *out, uint64_t serial, struct bytes payload)
{
    struct frame_header header = {.size = htole32((uint32_t)payload.size),
                                  .serial = htole64(serial)};
    memcpy(header.magic, FRAME_MAGIC, sizeof header.magic);
    header.checksum = frame_checksum(&header, payload.data);
    buf_add(out, &header, sizeof header);
    buf_add(out, payload.data, payload.size);
}

static bool parse(struct bytes rest, struct segment_frame *frame)
{
    struct frame_header header;
    if (rest.size < sizeof header)
        return false;
    memcpy(&header, rest.data, sizeof header);
    size_t size = le32toh(header.size);
    *frame = (struct segment_frame){le64toh(header.serial),
                                    header.compressed,
                                    {rest.data, sizeof header + size},
                                    {rest.data + sizeof header, size}};
    return memcmp(header.magic, FRAME_MAGIC, MAGIC_SIZE) == 0 &&
           size <= rest.size - sizeof header &&
           header.checksum == frame_checksum(&header, frame->payload.data);
}

bool segment_next(struct segment_scan *scan, struct segment_frame *frame)
{
    if (scan->offset < SEGMENT_HEADER_SIZE)
        scan->offset = SEGMENT_HEADER_SIZE;
    if (scan->offset >= scan->file.size)
        return false;
    const char *start = scan->file.data + scan->offset, *end = scan->file.data + scan->file.size;
    for (const char *at = start; at;
         at = memmem(at + 1, (size_t)(end - at - 1), FRAME_MAGIC, MAGIC_SIZE)) {
        if (!parse((struct bytes){at, (size_t)(end - at)}, frame) || frame->serial <= scan->serial)
            continue;
        scan->gaps += at != start;
        scan->offset = (size_t)(at - scan->file.data) + frame->whole.size;
        scan->serial = frame->serial;
        return true;
    }
    return false;
}

bool segment_tail_damaged(const struct segment_scan *scan)
{
    struct frame_header header;
    if (scan->offset + sizeof header > scan->file.size)
        return false;
    memcpy(&header, scan->file.data + scan->offset, sizeof header);
    return memcmp(header.magic, FRAME_MAGIC, MAGIC_SIZE) != 0 ||
           le32toh(header.size) <= scan->file.size - scan->offset - sizeof header;
}

bool segment_read(int fd, struct location location, struct arena *arena,
                  struct segment_frame *frame)
{
    off_t offset = (off_t)location.offset;
    struct frame_header header;
    if (pread(fd, &header, sizeof header, offset) != sizeof header ||
        le64toh(header.serial) != location.serial || le32toh(header.size) > MAX_EVENT_SIZE)
        return false;
    size_t size = sizeof header + le32toh(header.size);
    char *data = arena_alloc(arena, size);
    return pread(fd, data, size, offset) == (ssize_t)size &&
           parse((struct bytes){data, size}, frame);
}

Cubby__Event *segment_event(const struct segment_frame *frame, struct arena *arena,
                            struct bytes *packed)
{
    *packed = frame->payload;
    if (frame->compressed) {
        unsigned long long size = ZSTD_getFrameContentSize(packed->data, packed->size);
        if (size > MAX_EVENT_SIZE)
            return NULL;
        char *data = arena_alloc(arena, size);
        if (ZSTD_decompress(data, size, packed->data, packed->size) != size)
            return NULL;
        *packed = (struct bytes){data, size};
    }
    Cubby__Event *event = message_unpack(arena, &cubby__event__descriptor, *packed, NULL);
    if (event)
        event->serial = frame->serial;
    return event;
}

bool segment_write(int fd, uint64_t offset, struct bytes data, struct error *err)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t wrote = pwrite(fd, data.data + done, data.size - done, (off_t)(offset + done));
        if (wrote >= 0) {
            done += (size_t)wrote;
        } else if (errno != EINTR) {
            error_set_errno(err, "cannot append");
            return ftruncate(fd, (off_t)offset) == 0 ? false : FAIL_IN(err, "a torn frame is left");
        }
    }
    return true;
}
