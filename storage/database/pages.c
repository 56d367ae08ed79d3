#include "storage/database/pages.h"

#include "common/table.h"
#include "storage/database/internal.h"

#include <endian.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Static_assert(MDB_VERSION_MAJOR == 0 && MDB_VERSION_MINOR == 9, "the page layout is that of 0.9");

#define META_MAGIC 0xBEEFC0DE

enum {
    PAGE_BRANCH = 1,
    PAGE_LEAF = 2,
    PAGE_OVERFLOW = 4,
    NODE_OVERFLOWS = 1,
    NODE_IS_TABLE = 2,
    MAX_DEPTH = 32,
    MAX_UNWRITTEN = 1 << 17, /* Pages that one transaction took and freed may lie past the end. */
    TREE_FREE = DATABASE_MAX_TABLES, /* Beside the owner's tables. */
    TREE_MAIN,
};

struct page_header {
    size_t number;
    uint16_t pad, flags;
    union {
        struct {
            uint16_t lower, upper;
        };
        uint32_t pages;
    };
};

struct node {
    uint32_t size; /* In a branch, the low half of the child's number; `flags` has the rest. */
    uint16_t flags, key_size;
};

struct tree {
    uint32_t page_size;
    uint16_t flags, depth;
    size_t branches, leaves, overflows, records, root;
};

struct meta {
    struct page_header header;
    uint32_t magic, version;
    size_t address, map_size;
    struct tree free, main;
    size_t last_page, transaction;
};

struct page_check {
    int fd;
    const struct schema *schema;
    database_visit_fn *visit;
    void *context;
    size_t page_size, page_count;
    uint8_t *seen; /* A bit for each page. */
    struct tree trees[DATABASE_MAX_TABLES];
    const char *problem;

    /* For a write, the pages of the owner's tables are checked on demand, and not their records. */
    bool for_write;
    struct table checked; /* From a page's number, table and depth to its contents. */
    struct arena arena;
};

/* The check of one tree. */
struct walk {
    struct page_check *check;
    size_t table, records;
    struct buf last_key;
    bool key_may_repeat; /* `last_key` is from a branch. */
};

static void walk_release(struct walk *walk)
{
    buf_release(&walk->last_key);
}

static bool is_shallow(const struct walk *walk)
{
    return walk->check->for_write && walk->table < TREE_FREE;
}

static const char *read_meta(int fd, struct meta *newest)
{
    struct meta metas[2] = {0};
    struct stat status;
    for (size_t i = 0; i < COUNT(metas); i++) {
        const struct meta *meta = &metas[i];
        if (pread(fd, &metas[i], sizeof *meta, i ? metas[0].free.page_size : 0) != sizeof *meta ||
            meta->magic != META_MAGIC || meta->header.number != i ||
            meta->free.page_size != metas[0].free.page_size || meta->free.page_size < 512 ||
            meta->free.page_size > 1 << 16)
            return "it does not start like an LMDB file";
    }
    size_t newer = metas[1].transaction > metas[0].transaction;
    *newest = metas[newer];
    if (newest->transaction % 2 != newer || newest->transaction - metas[!newer].transaction > 1 ||
        (newest->free.flags & UINT8_MAX) != MDB_INTEGERKEY || newest->main.flags ||
        !newest->last_page)
        return "its first pages are wrong";
    if (fstat(fd, &status) != 0 ||
        newest->last_page > (size_t)status.st_size / newest->free.page_size + MAX_UNWRITTEN)
        return "it is cut short";
    return NULL;
}

const char *pages_check_start(int fd)
{
    struct meta meta;
    return read_meta(fd, &meta);
}

static bool wrong(struct page_check *check, const char *problem)
{
    if (!check->problem)
        check->problem = problem;
    return false;
}

static bool claim(struct page_check *check, size_t page)
{
    if (page < 2 || page >= check->page_count || check->seen[page / 8] & 1U << page % 8)
        return wrong(check, "a page is used twice, or does not exist");
    check->seen[page / 8] |= (uint8_t)(1U << page % 8);
    return true;
}

static bool load(struct page_check *check, size_t page, size_t size, struct buf *out,
                 struct page_header *header)
{
    if (!claim(check, page))
        return false;
    if (size > (check->page_count - page) * check->page_size ||
        pread(check->fd, buf_reserve(out, size), size, (off_t)(page * check->page_size)) !=
            (ssize_t)size)
        return wrong(check, "it is cut short");
    memcpy(header, out->data, sizeof *header);
    return header->number == page || wrong(check, "a page is in the wrong place");
}

static bool load_overflow(struct walk *walk, const char *pointer, struct buf *pages,
                          struct bytes *value)
{
    struct page_check *check = walk->check;
    size_t first;
    struct page_header header = {0};
    memcpy(&first, pointer, sizeof first);
    if (!load(check, first, sizeof header + (is_shallow(walk) ? 0 : value->size), pages, &header))
        return false;
    if (header.flags != PAGE_OVERFLOW ||
        header.pages * check->page_size < sizeof header + value->size)
        return wrong(check, "a page's header is wrong");
    for (size_t i = 1; i < header.pages; i++)
        if (!claim(check, first + i))
            return false;
    value->data = pages->data + sizeof header;
    return true;
}

/* A count, and that many page numbers in falling order. */
static bool check_free_list(struct page_check *check, struct bytes list)
{
    size_t count = 0, page, last = SIZE_MAX;
    if (list.size >= sizeof count)
        memcpy(&count, list.data, sizeof count);
    if (count >= list.size / sizeof page)
        return wrong(check, "the list of free pages is wrong");
    for (size_t i = 1; i <= count; i++, last = page) {
        memcpy(&page, list.data + i * sizeof page, sizeof page);
        if (page >= last || !claim(check, page))
            return wrong(check, "the list of free pages is wrong");
    }
    return true;
}

static bool check_tree(struct page_check *check, size_t table, const struct tree *tree);

static bool check_table(struct page_check *check, struct bytes name, struct bytes value)
{
    struct tree tree;
    for (size_t i = 0; i < check->schema->count && value.size == sizeof tree; i++) {
        memcpy(&tree, value.data, sizeof tree);
        if (!bytes_equal(name, bytes_of(check->schema->tables[i].name)) || tree.flags ||
            tree.depth > MAX_DEPTH)
            continue;
        check->trees[i] = tree;
        return check->for_write || check_tree(check, i, &tree);
    }
    return wrong(check, "the list of tables is wrong");
}

static bool check_record(struct walk *walk, struct bytes key, struct bytes value)
{
    struct page_check *check = walk->check;
    walk->records++;
    if (walk->table == TREE_FREE)
        return check_free_list(check, value);
    if (walk->table == TREE_MAIN)
        return check_table(check, key, value);
    if (is_shallow(walk) || (walk->table == 0 && bytes_equal(key, bytes_of(FORMAT_KEY))))
        return true;
    struct bytes payload = value;
    if (!check->schema->tables[walk->table].no_checksums && !record_payload(key, value, &payload))
        return wrong(check, "a record fails its checksum");
    return !check->visit || check->visit(check->context, walk->table, key, payload) ||
           wrong(check, "a record is malformed");
}

static bool follows(struct walk *walk, struct bytes key, bool in_branch)
{
    uint64_t number = 0;
    if (walk->table == TREE_FREE) {
        size_t native;
        if (key.size != sizeof native)
            return wrong(walk->check, "the list of free pages is wrong");
        memcpy(&native, key.data, sizeof native);
        number = htobe64(native);
        key = BYTES_IN(number);
    }
    if (key_compare(key, buf_bytes(&walk->last_key)) < !walk->key_may_repeat)
        return wrong(walk->check, "keys are out of order");
    buf_clear(&walk->last_key);
    buf_add(&walk->last_key, key.data, key.size);
    walk->key_may_repeat = in_branch;
    return true;
}

static bool check_leaf_node(struct walk *walk, struct node node, struct bytes key)
{
    AUTO(buf) pages = {0};
    struct bytes value = {key.data + key.size, node.size};
    if ((node.flags & ~NODE_OVERFLOWS) != (walk->table == TREE_MAIN ? NODE_IS_TABLE : 0))
        return wrong(walk->check, "a record's header is wrong");
    return follows(walk, key, false) &&
           (!(node.flags & NODE_OVERFLOWS) || load_overflow(walk, value.data, &pages, &value)) &&
           check_record(walk, key, value);
}

/* Reads the page into `page`. A leaf has the depth 1. */
static bool check_page(struct walk *walk, size_t number, unsigned depth, struct buf *page);

static bool descend(struct walk *walk, size_t number, unsigned depth)
{
    AUTO(buf) page = {0};
    return is_shallow(walk) || check_page(walk, number, depth, &page);
}

static bool check_page(struct walk *walk, size_t number, unsigned depth, struct buf *page)
{
    struct page_check *check = walk->check;
    struct page_header header = {0};
    if (!load(check, number, check->page_size, page, &header))
        return false;
    if (header.flags != (depth > 1 ? PAGE_BRANCH : PAGE_LEAF) || header.lower <= sizeof header ||
        header.lower % 2 || header.lower > header.upper || header.upper > check->page_size)
        return wrong(check, "a page's header is wrong");
    size_t used = header.upper;
    for (size_t slot = sizeof header; slot < header.lower; slot += sizeof(uint16_t)) {
        uint16_t at;
        struct node node;
        memcpy(&at, page->data + slot, sizeof at);
        if (at < header.upper || at + sizeof node > check->page_size)
            return wrong(check, "a record lies outside its page");
        memcpy(&node, page->data + at, sizeof node);
        struct bytes key = {page->data + at + sizeof node, node.key_size};
        size_t size = sizeof node + key.size;
        if (depth == 1)
            size += node.flags & NODE_OVERFLOWS ? sizeof(size_t) : node.size;
        if (at + size > check->page_size)
            return wrong(check, "a record lies outside its page");
        used += size + size % 2;
        size_t child = (size_t)((uint64_t)node.flags << 32 | node.size);
        if (depth == 1 ? !check_leaf_node(walk, node, key)
                       : (slot > sizeof header && !follows(walk, key, true)) ||
                             !descend(walk, child, depth - 1))
            return false;
    }
    return used == check->page_size || wrong(check, "a page's records do not fill it");
}

static bool check_tree(struct page_check *check, size_t table, const struct tree *tree)
{
    AUTO(walk) walk = {.check = check, .table = table};
    if (tree->depth > MAX_DEPTH || (tree->root == SIZE_MAX) != !tree->depth)
        return wrong(check, "a table's header is wrong");
    return (!tree->depth || descend(&walk, tree->root, tree->depth)) &&
           (walk.records == tree->records || wrong(check, "records are missing"));
}

static void check_file(struct page_check *check)
{
    struct meta meta;
    if ((check->problem = read_meta(check->fd, &meta)))
        return;
    check->page_size = meta.free.page_size;
    check->page_count = meta.last_page + 1;
    check->seen = xcalloc(meta.last_page / 8 + 1, 1);
    if (check_tree(check, TREE_MAIN, &meta.main))
        check_tree(check, TREE_FREE, &meta.free);
}

const char *pages_check_all(int fd, const struct schema *schema, database_visit_fn *visit,
                            void *context)
{
    struct page_check check = {.fd = fd, .schema = schema, .visit = visit, .context = context};
    posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
    check_file(&check);
    free(check.seen);
    return check.problem;
}

struct page_check *pages_start_write(int fd, const struct schema *schema)
{
    struct page_check *check = xmalloc(sizeof *check);
    *check = (struct page_check){.fd = fd, .schema = schema, .for_write = true};
    check_file(check);
    return check;
}

void pages_end_write(struct page_check *check)
{
    table_release(&check->checked);
    arena_release(&check->arena);
    free(check->seen);
    free(check);
}

/* NULL if the page is damaged. Only a branch's contents are kept. */
static const char *check_once(struct page_check *check, size_t table, size_t number, unsigned depth)
{
    size_t key[] = {number, table, depth};
    char *kept = table_get(&check->checked, BYTES_IN(key));
    AUTO(walk) walk = {.check = check, .table = table};
    AUTO(buf) page = {0};
    if (kept || !check_page(&walk, number, depth, &page))
        return kept;
    kept = arena_copy(&check->arena, page.data, depth > 1 ? check->page_size : 0);
    table_put(&check->checked,
              (struct bytes){arena_copy(&check->arena, key, sizeof key), sizeof key}, kept);
    return kept;
}

static size_t child_at(const char *branch, size_t slot, struct bytes *key)
{
    uint16_t at;
    struct node node;
    memcpy(&at, branch + sizeof(struct page_header) + slot * sizeof at, sizeof at);
    memcpy(&node, branch + at, sizeof node);
    *key = (struct bytes){branch + at + sizeof node, node.key_size};
    return (size_t)((uint64_t)node.flags << 32 | node.size);
}

const char *pages_check_path(struct page_check *check, size_t table, struct bytes key,
                             bool neighbours)
{
    size_t number = check->trees[table].root;
    for (unsigned depth = check->trees[table].depth; depth && !check->problem; depth--) {
        const char *branch = check_once(check, table, number, depth);
        if (!branch || depth == 1)
            break;
        struct page_header header;
        struct bytes first;
        memcpy(&header, branch, sizeof header);
        size_t count = (header.lower - sizeof header) / sizeof(uint16_t), low = 0;
        for (size_t high = count; low + 1 < high;) {
            size_t middle = low + (high - low) / 2;
            child_at(branch, middle, &first);
            *(key_compare(first, key) <= 0 ? &low : &high) = middle;
        }
        if (neighbours && low)
            check_once(check, table, child_at(branch, low - 1, &first), depth - 1);
        if (neighbours && low + 1 < count)
            check_once(check, table, child_at(branch, low + 1, &first), depth - 1);
        number = child_at(branch, low, &first);
    }
    return check->problem;
}
