/* The pages of an LMDB file, and the state of a check of them. */
#pragma once

#include "storage/database/private.h"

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

struct check {
    int fd;
    size_t page_size, page_count;
    uint8_t *seen;
    const struct table_spec *tables;
    size_t table_count;
    database_visit_fn *visit;
    void *context;
    const char *problem;
    /* If set, gets each table's tree, whose pages are then checked one by one, without seals. */
    struct tree *trees;
};

/* Checks the list of tables and that of free pages. The caller frees `check->seen`. */
void pages_check_file(struct check *check);
/* With `check->trees`. Reads the page into `page`. A leaf has the depth 1. */
bool pages_check_one(struct check *check, size_t table, size_t number, unsigned depth,
                     struct buf *page);
