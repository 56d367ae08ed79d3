/* A disk can change a page long after the check of the whole file. LMDB would overrun the heap with
 * its copy of that page, so each write checks those that it is about to copy. */
#include "storage/database/pages.h"

#include "common/table.h"
#include "storage/database/layout.h"

#include <stdlib.h>
#include <string.h>

struct known_page {
    size_t number, table;
    unsigned depth;
    const char *branch; /* Its contents, unless it is a leaf. */
};

struct paths {
    struct arena arena;
    struct check check;
    struct tree trees[DATABASE_MAX_TABLES];
    struct table known;
};

struct paths *paths_start(int fd, const struct table_spec *tables, size_t count)
{
    struct paths *paths = xcalloc(1, sizeof *paths);
    paths->check =
        (struct check){.fd = fd, .tables = tables, .table_count = count, .trees = paths->trees};
    pages_check_file(&paths->check);
    return paths;
}

void paths_end(struct paths *paths)
{
    if (!paths)
        return;
    table_release(&paths->known);
    arena_release(&paths->arena);
    free(paths->check.seen);
    free(paths);
}

/* Returns the contents of a branch that is whole. */
static const char *visit(struct paths *paths, size_t table, size_t number, unsigned depth)
{
    struct known_page *known =
        table_get(&paths->known, (struct bytes){(const char *)&number, sizeof number});
    if (known && known->table == table && known->depth == depth)
        return known->branch;
    AUTO(buf) page = {0};
    if (!pages_check_one(&paths->check, table, number, depth, &page))
        return NULL;
    known = NEW(&paths->arena, struct known_page);
    *known = (struct known_page){number, table, depth, NULL};
    if (depth > 1)
        known->branch = arena_copy(&paths->arena, page.data, paths->check.page_size);
    table_put(&paths->known, (struct bytes){(const char *)&known->number, sizeof number}, known);
    return known->branch;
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

const char *paths_check(struct paths *paths, size_t table, struct bytes key, bool neighbours)
{
    size_t number = paths->trees[table].root;
    for (unsigned depth = paths->trees[table].depth; depth && !paths->check.problem; depth--) {
        const char *branch = visit(paths, table, number, depth);
        if (!branch)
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
            visit(paths, table, child_at(branch, low - 1, &first), depth - 1);
        if (neighbours && low + 1 < count)
            visit(paths, table, child_at(branch, low + 1, &first), depth - 1);
        number = child_at(branch, low, &first);
    }
    return paths->check.problem;
}
