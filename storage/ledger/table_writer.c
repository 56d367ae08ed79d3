#include "storage/ledger/table_writer.h"

#include "common/path.h"
#include "storage/ledger/fetch_format.h"

#include <unistd.h>

enum {
    /* A query reads one block of fetches from each table, and one of readers for each fetch. */
    FETCH_BLOCK_SIZE = 4000,
    READER_BLOCK_SIZE = 1000,
    WRITE_SIZE = 1 << 20,
    MAX_READERS = 1 << 24,
};

bool table_writer_start(struct table_writer *writer, const char *path,
                        const struct ledger_name *name, uint64_t base, struct error *err)
{
    writer->base = base;
    segment_add_header(&writer->out, SEGMENT_FETCHES, name);
    return atomic_file_open_unnamed(&writer->file, path, 0600, err);
}

static uint64_t next_offset(const struct table_writer *writer)
{
    return writer->written + writer->out.size;
}

static bool flush(struct table_writer *writer, struct error *err)
{
    if (!fd_write_all(writer->file.fd, buf_bytes(&writer->out), err))
        return FAIL_IN(err, "%s", writer->file.path);
    writer->written += writer->out.size;
    buf_clear(&writer->out);
    return true;
}

static void start_block(struct table_writer *writer, enum block_kind kind, uint64_t number)
{
    buf_add_char(&writer->block, (char)kind);
    varint_add(&writer->block, number);
}

static bool end_block(struct table_writer *writer, struct error *err)
{
    if (writer->block.size)
        segment_add_frame(&writer->out, next_offset(writer), buf_bytes(&writer->block));
    buf_clear(&writer->block);
    return writer->out.size < WRITE_SIZE || flush(writer, err);
}

static void end_group(struct table_writer *writer)
{
    if (!writer->group.size)
        return;
    if (!writer->block.size) {
        PUSH(&writer->arena, &writer->fetch_blocks,
             (struct block_place){prefix_of(writer->key.hash), next_offset(writer)});
        start_block(writer, BLOCK_FETCHES, writer->base);
    }
    buf_add(&writer->block, writer->key.hash, HASH_SIZE);
    varint_add(&writer->block, writer->group.size);
    buf_add(&writer->block, writer->group.data, writer->group.size);
    buf_clear(&writer->group);
}

bool table_writer_add(struct table_writer *writer, const struct fetch_key *key,
                      struct posting posting, struct error *err)
{
    bool full = writer->block.size + writer->group.size >= FETCH_BLOCK_SIZE;
    if (full || memcmp(key, &writer->key, sizeof *key) != 0)
        end_group(writer);
    if (full && !end_block(writer, err))
        return false;
    uint64_t before = writer->group.size ? writer->serial : writer->base;
    varint_add(&writer->group, posting.serial - before);
    varint_add(&writer->group, (uint64_t)posting.reader << 1 | posting.anonymous);
    writer->key = *key;
    writer->serial = posting.serial;
    return true;
}

static bool write_readers(struct table_writer *writer, const struct fetch_readers *readers,
                          struct error *err)
{
    EACH (reader, &readers->packed) {
        size_t shared = 0, number = (size_t)(reader - readers->packed.items);
        if (!writer->block.size) {
            PUSH(&writer->arena, &writer->reader_blocks,
                 (struct block_place){number, next_offset(writer)});
            start_block(writer, BLOCK_READERS, number);
        } else {
            while (shared < reader->size && shared < reader[-1].size &&
                   reader->data[shared] == reader[-1].data[shared])
                shared++;
        }
        varint_add(&writer->block, shared);
        varint_add(&writer->block, reader->size - shared);
        buf_add(&writer->block, reader->data + shared, reader->size - shared);
        if (writer->block.size >= READER_BLOCK_SIZE && !end_block(writer, err))
            return false;
    }
    return end_block(writer, err);
}

static void add_places(struct buf *out, const struct block_places *places)
{
    varint_add(out, places->count);
    EACH (place, places) {
        varint_add(out, place->key);
        varint_add(out, place->offset);
    }
}

bool table_writer_finish(struct table_writer *writer, const struct fetch_readers *readers,
                         struct error *err)
{
    end_group(writer);
    if (!end_block(writer, err) || !write_readers(writer, readers, err))
        return false;
    uint64_t offset = htole64(next_offset(writer));
    start_block(writer, BLOCK_DIRECTORY, readers->size);
    add_places(&writer->block, &writer->fetch_blocks);
    add_places(&writer->block, &writer->reader_blocks);
    buf_add(&writer->block, &offset, sizeof offset);

    struct atomic_file *file = &writer->file;
    return end_block(writer, err) && flush(writer, err) &&
           (fdatasync(file->fd) == 0 || FAIL_ERRNO(err, "cannot sync %s", file->path)) &&
           atomic_file_commit(file, err) && dir_sync(path_dir(&writer->arena, file->path), err);
}

void table_writer_release(struct table_writer *writer)
{
    atomic_file_release(&writer->file);
    buf_release(&writer->out);
    buf_release(&writer->block);
    buf_release(&writer->group);
    arena_release(&writer->arena);
}

/* One of the tables that are merged. */
struct input {
    struct table_scan scan;
    bool more;
    struct arena *arena;
    struct fetch_readers *readers;
    VEC(uint32_t) numbers; /* Of its readers in the new table, plus 1. A lost one has 0. */
};

static void renumber(void *context, uint64_t number, struct bytes packed)
{
    struct input *input = context;
    while (input->numbers.count <= number && input->numbers.count < MAX_READERS)
        PUSH(input->arena, &input->numbers, 0);
    if (number < input->numbers.count)
        input->numbers.items[number] = fetch_readers_add(input->readers, packed) + 1;
}

static bool copy_group(struct table_writer *writer, struct input *input, struct error *err)
{
    for (struct posting posting; table_scan_next_posting(&input->scan, &posting);) {
        if (posting.reader < input->numbers.count && input->numbers.items[posting.reader]) {
            posting.reader = input->numbers.items[posting.reader] - 1;
        } else {
            AUTO(arena) arena = {0};
            posting.reader = fetch_readers_add(input->readers, fetch_reader_unknown(&arena));
        }
        if (!table_writer_add(writer, &input->scan.key, posting, err))
            return false;
    }
    input->more = table_scan_next_group(&input->scan);
    return true;
}

/* Of those with the lowest key, the oldest. */
static struct input *next_input(struct input *inputs, size_t count)
{
    struct input *next = NULL;
    for (struct input *input = inputs; input < inputs + count; input++)
        if (input->more && (!next || memcmp(&input->scan.key, &next->scan.key, HASH_SIZE) < 0))
            next = input;
    return next;
}

bool table_writer_merge(struct table_writer *writer, struct fetch_table *const *tables,
                        size_t count, struct fetch_readers *readers, const atomic_bool *stop,
                        struct error *err)
{
    AUTO(arena) arena = {0};
    struct input *inputs = arena_alloc(&arena, count * sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        inputs[i] = (struct input){.scan.table = tables[i], .arena = &arena, .readers = readers};
        fetch_table_visit_readers(tables[i], renumber, &inputs[i]);
        inputs[i].more = table_scan_next_group(&inputs[i].scan);
    }
    bool merged = true;
    for (struct input *input; merged && (input = next_input(inputs, count));)
        merged = stop && *stop ? FAIL(err, ERR_CANCELLED, "the ledger is being closed")
                               : copy_group(writer, input, err);
    for (size_t i = 0; i < count; i++)
        table_scan_release(&inputs[i].scan);
    return merged;
}
