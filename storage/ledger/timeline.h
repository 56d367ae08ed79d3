/* Gives out the ledger's serials, and says when each was given.
 *
 * A serial must never fall, whatever the clock does. So serials advance with the clock only within
 * an era: a stretch in which the clock ran steadily. A step of the clock, or a pause of the server,
 * starts a new era. The present clock is taken to be right, and earlier eras that contradict it are
 * dated as late as they can have been. That is worked out anew at each step, so a clock that is
 * wrong for a while does no lasting harm. docs/storage.md has the rules.
 *
 * Times are microseconds since 1970. Any thread may call these, and may hold any other lock. */
#pragma once

#include "storage/ledger/segment.h"

enum {
    MAX_ERAS = 1024,
    STEP_US = 60 * 1000 * 1000, /* The clock may be off by this much within an era. */
};

struct era {
    uint64_t first, last; /* Serials. */
    int64_t clock;        /* What the clock showed at the first. */
    int64_t start;        /* When that was, as far as is known now. */
};

struct timeline {
    char *path;
    struct ledger_name name;

    pthread_mutex_t lock;
    struct era eras[MAX_ERAS]; /* The first starts at serial 0, in 1970. */
    size_t count;
    bool unsaved;
};

/* A file that is absent is no failure. Nor is one that is damaged: that sets `damaged`, and dates
 * are then as late as they can be. */
MUST_CHECK bool timeline_open(struct timeline *timeline, const char *path,
                              const struct ledger_name *name, bool *damaged, struct error *err);
void timeline_release(struct timeline *timeline); /* Safe on a zeroed timeline. */
/* Writes the file if there is a new era. One thread at a time. */
MUST_CHECK bool timeline_save(struct timeline *timeline, struct error *err);
/* The next save also notes how long the present era has lasted. */
void timeline_stop(struct timeline *timeline);

/* These two are for opening, before the first serial is given out. */
void timeline_note_serial(struct timeline *timeline, uint64_t serial); /* That has been given. */
/* Dates the serials from this one on, if they lie in the future and `time` does not. */
void timeline_note_time(struct timeline *timeline, uint64_t serial, int64_t time);

/* Call it every second or so, or an idle minute will look like a step of the clock. */
uint64_t timeline_next(struct timeline *timeline);
uint64_t timeline_last(struct timeline *timeline);

int64_t timeline_time_of(struct timeline *timeline, uint64_t serial); /* Never falls. */
/* The lowest serial with that time or a later one. */
uint64_t timeline_serial_at(struct timeline *timeline, int64_t time);
/* A time that is at least so long ago, even if the clock has lately jumped ahead. */
int64_t timeline_ago(struct timeline *timeline, uint64_t duration_ms);
/* Whether the serial is that old. Both dates are read at one moment, since a step changes them. */
bool timeline_has_aged(struct timeline *timeline, uint64_t serial, uint64_t duration_ms);
