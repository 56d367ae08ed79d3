/* The tools that run or wait on this machine, over all calls that share a store. It is a file that
 * each of them maps, with one row for each tool. No lock guards it, because a process that is
 * stopped while it holds one would stop every build. Each row has one writer instead, who proves to
 * be alive by its heartbeat.
 *
 * The file holds no results, and may be deleted whenever no build runs. */
#pragma once

#include "common/mem.h"

#include <stdatomic.h>

enum {
    RUN_QUEUE_VERSION = 1,
    RUN_QUEUE_ROWS = 8192,
    RUN_QUEUE_TOOLS = 62,
    RUN_QUEUE_SILENCE_MS = 3000, /* After this, a row's owner counts as stopped. */
};

enum row_state {
    ROW_FREE,
    ROW_WAITING,
    ROW_RUNNING
};

struct row {
    _Atomic uint64_t state;
    _Atomic uint64_t ticket;   /* The lower one came first. */
    _Atomic uint64_t expected; /* The memory that it is likely to need. */
    _Atomic uint64_t used;     /* What it has now. */
    _Atomic int64_t heartbeat; /* Wall time in milliseconds, which containers agree on. */
};

struct run_queue {
    _Atomic uint8_t version;
    _Atomic uint32_t rows_used;
    _Atomic uint64_t tickets;
    _Atomic uint64_t tool_peaks[RUN_QUEUE_TOOLS]; /* Recent ones, by a hash of the tool's name. */
    struct row rows[RUN_QUEUE_ROWS];
};

/* Where the file cannot be mapped, the call gets a queue of its own. */
struct run_queue *run_queue_map(const char *path);
void run_queue_unmap(struct run_queue *queue);
/* Takes a free row by locking it through `fd`, which is -1 for a queue without a file. The row is
 * the caller's until it sets ROW_FREE and unlocks, or dies. NULL if there is none. */
struct row *run_queue_claim(struct run_queue *queue, int fd);
/* Frees the rows of those who died without doing so. `fd` holds no lock. */
void run_queue_sweep(struct run_queue *queue, int fd, int64_t now_ms);

/* What must be left for the others, if `own` is to start now: all that run, and those that have
 * waited longer. Of one that is stopped, only the memory that it holds counts. */
struct run_queue_load {
    unsigned tools;
    uint64_t memory;
};

struct run_queue_load run_queue_ahead(const struct run_queue *queue, const struct row *own,
                                      int64_t now_ms);
/* Whether `own` must give way, because it and those that started before it use more than `limit`.
 * The first one never must. */
bool run_queue_overflows(const struct run_queue *queue, const struct row *own, uint64_t limit,
                         int64_t now_ms);
