/* The ledger's fetches, which outnumber all its other events together. They are kept as a
 * log-structured merge tree: a new one is appended to a log, a full log is sorted into a table, and
 * small tables are merged into larger ones. Logs and tables are both *runs*. Each run covers a
 * stretch of serials, and a query looks into each. No other index is needed, so none is ever
 * rebuilt. Any thread may call these, unless a comment says otherwise. */
#pragma once

#include "storage/ledger/fetch_log.h"
#include "storage/ledger/timeline.h"

struct fetch_run {
    atomic_size_t users;   /* The list of runs is one. The last frees it. */
    uint64_t first, last;  /* Serials. */
    struct fetch_log *log; /* It is one or the other. */
    struct fetch_table *table;
    uint64_t synced; /* How much of the log is on the disk. */
};

struct fetch_runs {
    struct fetch_run **items;
    size_t count, capacity;
};

struct fetches {
    struct arena arena;
    const char *dir;
    struct ledger_name name;
    struct timeline *timeline;
    atomic_bool closing; /* Ends a merge. */

    pthread_mutex_t lock;
    struct fetch_runs runs; /* Oldest first, so logs come last. */
    struct fetch_run *open; /* The log that takes new fetches, or NULL. */
};

MUST_CHECK bool fetches_open(struct fetches *fetches, const char *dir,
                             const struct ledger_name *name, struct timeline *timeline,
                             struct error *err);
void fetches_release(struct fetches *fetches); /* Safe on zeroed fetches. */

/* On return it survives a killed process. */
MUST_CHECK bool fetches_append(struct fetches *fetches, const Cubby__Event *event, uint64_t *serial,
                               struct error *err);
/* Puts the logs on the disk. One thread at a time. */
MUST_CHECK bool fetches_sync(struct fetches *fetches, struct error *err);
/* Sorts the logs that are full or old, merges tables, and deletes those past the retention. Once
 * `closing` is set, it sorts every log and merges nothing. One thread at a time. */
MUST_CHECK bool fetches_compact(struct fetches *fetches, uint64_t retention_ms, struct error *err);

/* The runs with serials in a range, which stay until the snapshot is released. */
struct fetch_snapshot {
    struct arena arena;
    struct fetch_runs runs;
};

void fetches_snapshot(struct fetches *fetches, struct range range, struct fetch_snapshot *snapshot);
void fetch_snapshot_release(struct fetch_snapshot *snapshot); /* Safe on a zeroed snapshot. */
void fetch_run_drop(struct fetch_run *run);                   /* By one of its users. */
/* Opens a file of the list below. The caller is the run's one user. */
MUST_CHECK struct fetch_run *fetch_run_open(const char *path, uint64_t first, uint64_t last,
                                            struct error *err);

struct fetch_file {
    const char *name;
    uint64_t first, last; /* The last is 0 for a log. */
    bool superseded;      /* Another file has all that it has. A killed process leaves those. */
};

struct fetch_files {
    struct fetch_file *items;
    size_t count, capacity;
};

/* Oldest first. A folder that is absent is empty. */
MUST_CHECK bool fetch_files_list(struct arena *arena, const char *dir, struct fetch_files *files,
                                 struct error *err);
char *fetch_file_path(const char *dir, uint64_t first, uint64_t last); /* The caller frees it. */
