/* Limits local work. A tool needs a slot to run. It gets one when make allows another job, when
 * fewer than `jobs` tools run over all calls that share the store, and when the memory that it is
 * likely to need fits into `memory` beside theirs. One tool can always run. Slots are given in the
 * order in which they were asked for. */
#pragma once

#include "client/observe/monitor.h"
#include "client/run/jobserver.h"
#include "client/run/run_queue.h"

struct slots;

/* The caller sets the fields of the first group, and uses `monitor` for the tool's run. */
struct slot {
    struct monitor monitor;
    const char *tool;  /* Runs of one name are taken to need about the same memory. */
    uint64_t peak;     /* Of an earlier run of this very work, or 0. */
    bool alone;        /* No other tool is to run beside it. */
    bool may_give_way; /* It can be killed and run again, if memory runs short after all. */
    const atomic_bool *unwanted; /* Another thread may set that, to end the wait or the tool. */

    bool gave_way;       /* That has happened. Release the slot, and wait for it again. */
    struct slots *slots; /* NULL unless it is held or waited for. */
    struct job_token token;
    struct row *row;
    int lock;
    uint64_t ticket; /* It keeps its place when it is asked for again. */
};

/* The settings `jobs` and `memory`, or what this machine has where they are 0. */
struct resources slots_limits(const struct settings *settings);
struct slots *slots_open(const struct call *call);
void slots_close(struct slots *slots);

bool slots_are_idle(struct slots *slots); /* Other calls want less than a quarter of the cores. */

bool slot_try(struct slots *slots, struct slot *slot);
MUST_CHECK bool slot_wait(struct slots *slots, struct slot *slot,
                          struct error *err); /* Fails if cancelled. */
/* Tells later runs of this tool, whose own peak is not known, what to expect. */
void slot_note_peak(const struct slot *slot, uint64_t peak);
void slot_release(struct slot *slot);
