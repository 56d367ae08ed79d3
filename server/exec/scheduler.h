/* The queue of actions. Identical actions in flight are one operation. Callers (an identity at an
 * address) take turns at the slots. An operation that nobody watches any more is cancelled. */
#pragma once

#include "server/worker/job.h"

struct scheduler;
struct operation;

struct scheduler_config {
    size_t slots, max_queue, max_watchers;
    /* Runs on a thread of its own, and calls operation_complete() once. The slot is taken until it
     * returns. */
    void (*run)(void *context, struct operation *operation, struct job *job);
    /* Asked before a second or later action starts, with the memory that it and the running ones
     * are expected to need. May be NULL. */
    bool (*has_room)(void *context, uint64_t expected_memory);
    void *context;
    struct metrics *metrics;
};

struct scheduler_load {
    size_t slots, running, queued;
};

MUST_CHECK struct scheduler *scheduler_start(const struct scheduler_config *config,
                                             struct error *err);
struct scheduler_load scheduler_load(struct scheduler *scheduler);
void scheduler_drain(struct scheduler *scheduler); /* Refuses new actions from now on. */
void scheduler_cancel_all(struct scheduler *scheduler);
void scheduler_stop(struct scheduler *scheduler); /* Once nobody watches. Accepts NULL. */

/* Takes `job`, also on failure. The caller watches the operation until operation_leave(). */
MUST_CHECK struct operation *scheduler_submit(struct scheduler *scheduler, struct job *job,
                                              struct error *err);
MUST_CHECK struct operation *scheduler_watch(struct scheduler *scheduler, const char *name,
                                             struct error *err);
void operation_leave(struct operation *operation);

struct progress {
    const char *name;
    const struct namespace *ns;
    struct digest action;
    Reapi__ExecuteOperationMetadata__Stage stage;
    struct bytes response; /* A packed ExecuteResponse, once the stage is COMPLETED. */
};

/* Waits until the stage is another than `seen`, but no longer than `wait_ms`. */
struct progress operation_progress(struct operation *operation,
                                   Reapi__ExecuteOperationMetadata__Stage seen, int64_t wait_ms);
void operation_complete(struct operation *operation, const Reapi__ExecuteResponse *response);
