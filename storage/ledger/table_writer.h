/* Writes a table of fetches, which appears whole and synced or not at all. */
#pragma once

#include "storage/ledger/fetch_table.h"

struct table_writer {
    struct arena arena;
    struct atomic_file file;
    uint64_t base, written;
    struct buf out, block, group;
    struct fetch_key key; /* Of the group, */
    uint64_t serial;      /* and its last fetch. */
    struct block_places fetch_blocks, reader_blocks;
};

/* No fetch has a lower serial than `base`. */
MUST_CHECK bool table_writer_start(struct table_writer *writer, const char *path,
                                   const struct ledger_name *name, uint64_t base,
                                   struct error *err);
/* In the order of their keys, and then of their serials. */
MUST_CHECK bool table_writer_add(struct table_writer *writer, const struct fetch_key *key,
                                 struct posting posting, struct error *err);
/* Adds all the fetches of these tables, which follow each other in time, and their readers to
 * `readers`. It steps over damage, and fails with ERR_CANCELLED once `stop`, if given, is set. */
MUST_CHECK bool table_writer_merge(struct table_writer *writer, struct fetch_table *const *tables,
                                   size_t count, struct fetch_readers *readers,
                                   const atomic_bool *stop, struct error *err);
MUST_CHECK bool table_writer_finish(struct table_writer *writer,
                                    const struct fetch_readers *readers, struct error *err);
void table_writer_release(struct table_writer *writer); /* Safe on a zeroed writer. */
