#include "storage/ledger/fetch_table.h"

#include "common/log.h"
#include "storage/ledger/fetch_format.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WINDOW = 1 << 20 /* More than twice any block. */
};

static void note_damage(struct fetch_table *table)
{
    if (!atomic_exchange(&table->damaged, true))
        LOG_WARN("ledger_damaged", "path", table->path);
}

/* The serial of a table's frame is its offset. */
static bool read_block(struct fetch_table *table, uint64_t offset, enum block_kind kind,
                       struct arena *arena, struct bytes *rest)
{
    struct segment_frame frame;
    if (!segment_read(table->fd, (struct location){offset, offset}, arena, &frame) ||
        !frame.payload.size || frame.payload.data[0] != (char)kind) {
        note_damage(table);
        return false;
    }
    *rest = (struct bytes){frame.payload.data + 1, frame.payload.size - 1};
    return true;
}

static bool take_places(struct fetch_table *table, struct bytes *rest, struct block_places *places)
{
    uint64_t count, key, offset;
    if (!varint_take(rest, &count) || count > rest->size)
        return false;
    places->items = arena_alloc(&table->arena, count * sizeof *places->items);
    while (places->count < count && varint_take(rest, &key) && varint_take(rest, &offset))
        places->items[places->count++] = (struct block_place){key, offset};
    return places->count == count;
}

static bool read_directory(struct fetch_table *table)
{
    AUTO(arena) arena = {0};
    uint64_t offset;
    struct bytes rest;
    return pread(table->fd, &offset, sizeof offset, (off_t)(table->size - sizeof offset)) ==
               sizeof offset &&
           read_block(table, le64toh(offset), BLOCK_DIRECTORY, &arena, &rest) &&
           varint_take(&rest, &table->readers_size) &&
           take_places(table, &rest, &table->fetch_blocks) &&
           take_places(table, &rest, &table->reader_blocks);
}

static void note_block(struct fetch_table *table, const struct segment_frame *frame)
{
    struct bytes rest = frame->payload, kind, hash;
    uint64_t number;
    if (!bytes_take(&rest, 1, &kind) || !varint_take(&rest, &number))
        return;
    if (*kind.data == BLOCK_READERS)
        PUSH(&table->arena, &table->reader_blocks, (struct block_place){number, frame->serial});
    else if (*kind.data == BLOCK_FETCHES && bytes_take(&rest, HASH_SIZE, &hash))
        PUSH(&table->arena, &table->fetch_blocks,
             (struct block_place){prefix_of(hash.data), frame->serial});
}

/* Without the directory, the blocks are found as a segment's events are, a window at a time. */
static void find_blocks(struct fetch_table *table)
{
    AUTO_FREE char *window = xmalloc(WINDOW);
    table->fetch_blocks = table->reader_blocks = (struct block_places){0};
    for (uint64_t at = 0; at < table->size;) {
        ssize_t got = pread(table->fd, window, WINDOW, (off_t)at);
        struct segment_scan scan = {.file = {window, got > 0 ? (size_t)got : 0}};
        for (struct segment_frame frame; segment_next(&scan, &frame);)
            note_block(table, &frame);
        at += (scan.offset > WINDOW / 2 ? scan.offset : WINDOW / 2) - SEGMENT_HEADER_SIZE;
    }
}

bool fetch_table_open(struct fetch_table *table, const char *path, struct error *err)
{
    struct stat status;
    table->path = arena_strdup(&table->arena, path);
    if ((table->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0 || fstat(table->fd, &status) != 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    table->size = (uint64_t)status.st_size;

    char header[SEGMENT_HEADER_SIZE];
    struct ledger_name name;
    struct error cause = {0};
    size_t got = pread(table->fd, header, sizeof header, 0) == sizeof header ? sizeof header : 0;
    bool whole = segment_read_header((struct bytes){header, got}, SEGMENT_FETCHES, &name, &cause);
    if (cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);
    if (!whole || !read_directory(table)) {
        note_damage(table);
        find_blocks(table);
    }
    return true;
}

void fetch_table_release(struct fetch_table *table)
{
    if (table->path)
        close_at(&table->fd);
    arena_release(&table->arena);
}

bool table_scan_next_group(struct table_scan *scan)
{
    struct fetch_table *table = scan->table;
    for (;;) {
        struct bytes hash;
        uint64_t size;
        if (bytes_take(&scan->block, HASH_SIZE, &hash) && varint_take(&scan->block, &size) &&
            bytes_take(&scan->block, size, &scan->group)) {
            memcpy(scan->key.hash, hash.data, HASH_SIZE);
            scan->serial = scan->base;
            return true;
        }
        if (scan->next_block >= table->fetch_blocks.count)
            return false;
        arena_release(&scan->arena);
        if (!read_block(table, table->fetch_blocks.items[scan->next_block++].offset, BLOCK_FETCHES,
                        &scan->arena, &scan->block) ||
            !varint_take(&scan->block, &scan->base))
            scan->block.size = 0;
    }
}

bool table_scan_next_posting(struct table_scan *scan, struct posting *posting)
{
    uint64_t step, reader;
    if (!varint_take(&scan->group, &step) || !varint_take(&scan->group, &reader))
        return false;
    *posting = (struct posting){scan->serial += step, (uint32_t)(reader >> 1), reader & 1};
    return true;
}

void table_scan_release(struct table_scan *scan)
{
    arena_release(&scan->arena);
}

static size_t count_below(const struct block_places *places, uint64_t key)
{
    size_t low = 0;
    BISECT(low, places->count, middle, places->items[middle].key < key);
    return low;
}

void fetch_table_find(struct fetch_table *table, const struct fetch_key *key, struct arena *arena,
                      struct postings *found)
{
    size_t below = count_below(&table->fetch_blocks, prefix_of(key->hash));
    AUTO(table_scan) scan = {table, .next_block = below ? below - 1 : 0};
    for (int order; table_scan_next_group(&scan) &&
                    (order = memcmp(scan.key.hash, key->hash, HASH_SIZE)) <= 0;)
        for (struct posting posting; !order && table_scan_next_posting(&scan, &posting);)
            PUSH(arena, found, posting);
}

/* Each reader shares its first bytes with the one before it. */
static void visit_block(struct fetch_table *table, size_t index, reader_visit_fn *visit,
                        void *context)
{
    AUTO(arena) arena = {0};
    AUTO(buf) reader = {0};
    struct bytes rest, own;
    uint64_t number, shared, size;
    if (!read_block(table, table->reader_blocks.items[index].offset, BLOCK_READERS, &arena,
                    &rest) ||
        !varint_take(&rest, &number))
        return;
    while (varint_take(&rest, &shared) && shared <= reader.size && varint_take(&rest, &size) &&
           bytes_take(&rest, size, &own)) {
        reader.size = shared;
        buf_add(&reader, own.data, own.size);
        visit(context, number++, buf_bytes(&reader));
    }
}

void fetch_table_visit_readers(struct fetch_table *table, reader_visit_fn *visit, void *context)
{
    for (size_t i = 0; i < table->reader_blocks.count; i++)
        visit_block(table, i, visit, context);
}

struct wanted_reader {
    uint64_t number;
    struct arena *arena;
    struct bytes packed;
};

static void keep_if_wanted(void *context, uint64_t number, struct bytes packed)
{
    struct wanted_reader *wanted = context;
    if (wanted && number == wanted->number)
        wanted->packed = arena_bytes(wanted->arena, packed);
}

struct bytes fetch_table_reader(struct fetch_table *table, uint32_t number, struct arena *arena)
{
    struct wanted_reader wanted = {number, .arena = arena};
    size_t up_to = count_below(&table->reader_blocks, (uint64_t)number + 1);
    if (up_to)
        visit_block(table, up_to - 1, keep_if_wanted, &wanted);
    return wanted.packed.data ? wanted.packed : fetch_reader_unknown(arena);
}

uint64_t fetch_table_check(struct fetch_table *table)
{
    AUTO(table_scan) scan = {.table = table};
    uint64_t count = 0;
    while (table_scan_next_group(&scan))
        for (struct posting posting; table_scan_next_posting(&scan, &posting);)
            count++;
    fetch_table_visit_readers(table, keep_if_wanted, NULL);
    return count;
}
