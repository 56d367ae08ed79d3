/* A table is a file with the fetches of a stretch of time, sorted by their results' ids. So it is
 * its own index, and has each id once. It never changes, and any thread may read it. */
#pragma once

#include "common/file.h"
#include "storage/ledger/fetch_readers.h"
#include "storage/ledger/segment.h"

#include <stdatomic.h>

struct block_place {
    uint64_t key; /* The start of its first id, or the number of its first reader. */
    uint64_t offset;
};

struct block_places {
    struct block_place *items;
    size_t count, capacity;
};

struct fetch_table {
    struct arena arena;
    const char *path;
    int fd;
    uint64_t size, readers_size;
    struct block_places fetch_blocks, reader_blocks;
    atomic_bool damaged; /* As far as it has been read. */
};

/* Damage is no failure: whatever is whole can be read. */
MUST_CHECK bool fetch_table_open(struct fetch_table *table, const char *path, struct error *err);
void fetch_table_release(struct fetch_table *table); /* Safe on a zeroed table. */

/* Appends that result's fetches, oldest first. */
void fetch_table_find(struct fetch_table *table, const struct fetch_key *key, struct arena *arena,
                      struct postings *found);
struct bytes fetch_table_reader(struct fetch_table *table, uint32_t number, struct arena *arena);
/* Reads it all, and so sets `damaged` if it is. Returns the number of fetches. */
uint64_t fetch_table_check(struct fetch_table *table);

typedef void reader_visit_fn(void *context, uint64_t number, struct bytes packed);
void fetch_table_visit_readers(struct fetch_table *table, reader_visit_fn *visit, void *context);

/* Reads the fetches in their order. Set `table`. One result may have several groups in a row. */
struct table_scan {
    struct fetch_table *table;
    size_t next_block;
    struct arena arena;
    struct bytes block, group; /* What is left of each. */
    uint64_t base, serial;
    struct fetch_key key; /* Of the group. */
};

bool table_scan_next_group(struct table_scan *scan);
bool table_scan_next_posting(struct table_scan *scan, struct posting *posting);
void table_scan_release(struct table_scan *scan);
