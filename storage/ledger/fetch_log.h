/* A log holds the newest fetches, until they are sorted into a table. Its file is a segment of
 * events. All of them are in memory too, where queries find them. The caller locks. */
#pragma once

#include "storage/ledger/table_writer.h"

enum {
    LOG_BUCKETS = 4096
};

struct logged_fetch {
    struct fetch_key key;
    struct posting posting;
    size_t earlier; /* The one before it in its bucket, counted from 1. */
};

struct fetch_log {
    struct arena arena;
    const char *path;
    int fd;
    uint64_t size;
    struct fetch_readers readers;
    VEC(struct logged_fetch) fetches;
    size_t buckets[LOG_BUCKETS]; /* The newest in each, counted from 1. */
};

MUST_CHECK bool fetch_log_create(struct fetch_log *log, const char *path,
                                 const struct ledger_name *name, struct error *err);
/* Reads the file that a killed process has left. It takes no more fetches. */
MUST_CHECK bool fetch_log_load(struct fetch_log *log, const char *path, struct error *err);
void fetch_log_release(struct fetch_log *log); /* Safe on a zeroed log. */

/* All of a fetch that can be worked out before its serial is known, with no lock held. */
struct prepared_fetch {
    struct arena arena;
    struct buf frame;
    struct fetch_key key;
    struct bytes reader;
    bool anonymous;
};

MUST_CHECK bool fetch_prepare(struct prepared_fetch *fetch, const Cubby__Event *event,
                              struct error *err);
void prepared_fetch_release(struct prepared_fetch *fetch);
MUST_CHECK bool fetch_log_append(struct fetch_log *log, struct prepared_fetch *fetch,
                                 uint64_t serial, struct error *err);

/* Appends that result's fetches, oldest first. */
void fetch_log_find(const struct fetch_log *log, const struct fetch_key *key, struct arena *arena,
                    struct postings *found);
/* Adds all its fetches to a table, whose readers must be the log's. */
MUST_CHECK bool fetch_log_sort_into(const struct fetch_log *log, struct table_writer *writer,
                                    struct error *err);
