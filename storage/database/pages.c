#include "storage/database/pages.h"

#include "storage/database/layout.h"

#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct walk {
    struct check *check;
    size_t table, records;
    struct buf last_key;
    bool key_may_repeat; /* `last_key` is from a branch. */
};

static bool is_shallow(const struct walk *walk)
{
    return walk->check->trees && walk->table < TREE_FREE;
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

static bool wrong(struct check *check, const char *problem)
{
    if (!check->problem)
        check->problem = problem;
    return false;
}

static bool claim(struct check *check, size_t page)
{
    if (page < 2 || page >= check->page_count || check->seen[page / 8] & 1U << page % 8)
        return wrong(check, "a page is used twice, or does not exist");
    check->seen[page / 8] |= (uint8_t)(1U << page % 8);
    return true;
}

static bool load(struct check *check, size_t page, size_t size, struct buf *out,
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
    struct check *check = walk->check;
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
static bool check_free_list(struct check *check, struct bytes list)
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

static bool check_tree(struct check *check, size_t table, const struct tree *tree);

static bool check_table(struct check *check, struct bytes name, struct bytes value)
{
    struct tree tree;
    for (size_t i = 0; i < check->table_count && value.size == sizeof tree; i++) {
        memcpy(&tree, value.data, sizeof tree);
        if (!bytes_equal(name, bytes_of(check->tables[i].name)) || tree.flags ||
            tree.depth > MAX_DEPTH)
            continue;
        if (check->trees)
            check->trees[i] = tree;
        return check->trees || check_tree(check, i, &tree);
    }
    return wrong(check, "the list of tables is wrong");
}

static bool check_record(struct walk *walk, struct bytes key, struct bytes value)
{
    struct check *check = walk->check;
    walk->records++;
    if (walk->table == TREE_FREE)
        return check_free_list(check, value);
    if (walk->table == TREE_MAIN)
        return check_table(check, key, value);
    if (is_shallow(walk) || (walk->table == 0 && bytes_equal(key, bytes_of(FORMAT_KEY))))
        return true;
    struct bytes payload = value;
    if (!check->tables[walk->table].bare && !seal_open(key, value, &payload))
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
        key = (struct bytes){(const char *)&number, sizeof number};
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

static bool check_page(struct walk *walk, size_t number, unsigned depth, struct buf *page);

static bool descend(struct walk *walk, size_t number, unsigned depth)
{
    AUTO(buf) page = {0};
    return is_shallow(walk) || check_page(walk, number, depth, &page);
}

static bool check_page(struct walk *walk, size_t number, unsigned depth, struct buf *page)
{
    struct check *check = walk->check;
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

static bool check_tree(struct check *check, size_t table, const struct tree *tree)
{
    struct walk walk = {.check = check, .table = table};
    if (tree->depth > MAX_DEPTH || (tree->root == SIZE_MAX) != !tree->depth)
        return wrong(check, "a table's header is wrong");
    bool whole = !tree->depth || descend(&walk, tree->root, tree->depth);
    buf_release(&walk.last_key);
    return whole && (walk.records == tree->records || wrong(check, "records are missing"));
}

bool pages_check_one(struct check *check, size_t table, size_t number, unsigned depth,
                     struct buf *page)
{
    struct walk walk = {.check = check, .table = table};
    bool whole = check_page(&walk, number, depth, page);
    buf_release(&walk.last_key);
    return whole;
}

void pages_check_file(struct check *check)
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

const char *pages_check(int fd, const struct table_spec *tables, size_t count,
                        database_visit_fn *visit, void *context)
{
    struct check check = {
        .fd = fd, .tables = tables, .table_count = count, .visit = visit, .context = context};
    posix_fadvise(fd, 0, 0, POSIX_FADV_WILLNEED);
    pages_check_file(&check);
    free_at(&check.seen);
    return check.problem;
}
