/* The history holds all events but decisions, reports and fetches. (That of release 0.1.0 has
 * fetches too.) It is a row of segments. Each is named by a serial that lies between those of the
 * segment before it and its own. */
#pragma once

#include "storage/ledger/timeline.h"

#include <stdatomic.h>

/* A point in the history. */
struct position {
    uint64_t segment, offset;
};

struct segments {
    uint64_t *items;
    size_t count, capacity;
};

struct history {
    struct arena arena;
    const char *dir;
    struct ledger_name name;
    struct timeline *timeline;
    _Atomic uint64_t floor; /* No event that is kept has a lower serial. */

    pthread_mutex_t lock;     /* For all up to `sync_lock`. */
    struct segments segments; /* Oldest first; never empty. */
    struct position end;
    uint64_t written;
    int fd; /* Changes only under both locks. */

    pthread_mutex_t sync_lock; /* Taken before `lock`. */
    uint64_t synced;
};

MUST_CHECK bool history_list(struct arena *arena, const char *dir, struct segments *segments,
                             struct error *err);
char *history_path(const char *dir, uint64_t segment); /* The caller frees it. */

/* Cuts a torn tail. It may take a serial, so the timeline must know of all others by now. */
MUST_CHECK bool history_open(struct history *history, const char *dir,
                             const struct ledger_name *name, struct timeline *timeline,
                             struct error *err);
void history_release(struct history *history); /* Safe on a zeroed history. */

/* Needs `lock`, under which the serial was taken too. */
MUST_CHECK bool history_append(struct history *history, uint64_t serial, struct bytes frame,
                               struct error *err);

/* Returns once all up to `serial` is on the disk. Threads that wait together share one sync. */
MUST_CHECK bool history_sync(struct history *history, uint64_t serial, struct error *err);
/* Starts a new segment if the last is large or old, and deletes those past the retention. */
MUST_CHECK bool history_rotate(struct history *history, uint64_t retention_ms, struct error *err);

/* How much of the history lies before that segment. */
unsigned history_percent_before(struct history *history, uint64_t segment);
uint64_t history_segment_after(struct history *history, uint64_t segment); /* Or 0. */

/* Keeps the segment that it last read open. */
struct history_reader {
    uint64_t segment;
    int fd;
};

bool history_read(struct history *history, struct history_reader *reader, struct location location,
                  struct arena *arena, struct segment_frame *frame);
/* Finds an event without the index, by reading its whole segment. */
bool history_search(struct history *history, uint64_t serial, struct arena *arena,
                    struct segment_frame *frame);
void history_reader_release(struct history_reader *reader); /* Safe on a zeroed reader. */
