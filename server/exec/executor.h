/* Decides where this server's actions run, runs them there, and records their results. */
#pragma once

#include "server/exec/scheduler.h"
#include "server/worker/worker.h"

enum backend {
    BACKEND_NOTHING,
    BACKEND_WORKERS,
    BACKEND_EXECUTORS,
    BACKEND_UPSTREAM,
};

struct executor {
    enum backend backend;
    struct scheduler *scheduler; /* NULL with VENUE_NOTHING. */
    struct worker *worker;
    struct error sandbox_problem; /* Why there are no workers, although some were asked for. */
    struct strings platform;      /* NAME=VALUE, for the upstream. */
    struct metrics *metrics;
};

MUST_CHECK bool executor_start(struct executor *executor, struct arena *arena,
                               const struct settings *settings, struct metrics *metrics,
                               struct error *err);
void executor_release(struct executor *executor); /* Safe on a zeroed executor. */

const char *executor_backend_name(const struct executor *executor);
struct scheduler_load executor_load(struct executor *executor);
/* Fails, saying why, if this server runs no actions. */
MUST_CHECK bool executor_check(const struct executor *executor, struct error *err);
/* A response from the shared cache, or NULL. What a client wrote there is no answer. */
Reapi__ExecuteResponse *executor_cached_response(struct job *job);
