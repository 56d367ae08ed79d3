/* What the maintenance commands share. */
#pragma once

#include "common/arena.h"
#include "storage/maintain/maintain.h"

struct task {
    struct arena arena;
    const char *dir, *to;
    bool repair, json;
    struct strings stores; /* Below `dir`. */

    const char *store; /* The one being worked on. */
    int64_t shown_ms;  /* When the line of progress was drawn, or 0. */
};

/* For a watcher whose context is the task. It draws only on a terminal. */
void task_progress(void *context, const char *part, uint64_t done, uint64_t total);
void task_clear_progress(struct task *task);

/* Each returns the exit code. */
int task_fsck(struct task *task, struct error *err);
int task_backup(struct task *task, struct error *err);

enum {
    EXIT_DAMAGED = 1,
    EXIT_NOT_RUN = 2,
};
