/* Runs one command in bubblewrap: in namespaces of its own, with no network and no capabilities.
 * When a run returns, every process that it started is gone. */
#pragma once

#include "server/worker/workspace.h"

struct sandbox {
    const char *mark; /* The one variable of its own processes. */
    const char *program;
    struct strings host_view; /* bubblewrap's arguments that show the host's tools. */
    bool forbids_nesting;     /* This bubblewrap can keep actions from making user namespaces. */
    uint64_t max_file_size;
};

struct sandbox_run {
    const struct job *job;
    const struct strings *devices; /* May be NULL. */
    /* Called ten times a second with the private memory and the number of the action's processes.
     * Failing ends the run. May be NULL. */
    bool (*watch)(void *context, uint64_t memory, size_t processes, struct error *err);
    void *context;
};

struct sandbox_outcome {
    int exit_code;
    bool timed_out;
};

/* Tries the sandbox in `probe`, an empty workspace. Fails with ERR_UNAVAILABLE if it does not
 * work. */
MUST_CHECK bool sandbox_open(struct sandbox *sandbox, struct arena *arena,
                             const struct settings *settings, struct workspace *probe,
                             struct error *err);
MUST_CHECK bool sandbox_run(const struct sandbox *sandbox, const struct workspace *workspace,
                            const struct sandbox_run *run, struct sandbox_outcome *outcome,
                            struct error *err);
