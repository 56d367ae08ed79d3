/* The threads that work off the audit queue. A sampled audit starts only while a worker is idle. */
#pragma once

#include "server/exec/executor.h"

struct auditor {
    struct trust_set *set;
    struct executor *executor;
    const char *program; /* The `cubby` beside this program, or NULL. */
    struct arena arena;
    struct thread_group threads;
    atomic_bool stopping;
};

MUST_CHECK bool auditor_start(struct auditor *auditor, struct trust_set *set,
                              struct executor *executor, struct error *err);
/* Cancels the audits that run. Safe on a zeroed auditor, and more than once. */
void auditor_release(struct auditor *auditor);
