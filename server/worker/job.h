/* An action to run: its Action and Command, read from the store and checked. */
#pragma once

#include "server/trust/trust.h"

struct job_output {
    const char *path;    /* As the command wrote it. */
    const char *in_root; /* From the input root, without "..". Empty for the root itself. */
    bool old_directory;  /* Listed in the field that REAPI 2.0 had for folders. */
};

struct job {
    struct arena arena;
    struct namespace *ns;
    struct digest digest, input_root;
    const Reapi__Action *action;
    const Reapi__Command *command;
    const Reapi__Platform *platform; /* May be NULL. */

    struct strings arguments, environment;
    const char *working_dir; /* From the input root. */
    VEC(struct job_output) outputs;
    bool is_rootfs; /* The input root is the whole file system. */
    int64_t timeout_ms;
    uint64_t expected_memory; /* As its caller says, or 0. */

    struct trust *trust; /* The namespace's, which records the result. */
    const char *caller, *peer, *host;
    struct bytes oidc; /* As in the caller's identity. */
    bool for_contributor;
    bool skip_cache;
    bool for_audit; /* Its result is not recorded, and it is merged with no other. */
    int64_t queued_ns;
    atomic_bool cancelled;
    struct digests missing; /* Inputs, after a failure with ERR_NOT_FOUND. */
};

struct job *job_new(struct namespace *ns, const struct digest *action);
MUST_CHECK bool job_load(struct job *job, uint64_t max_timeout_ms, struct error *err);
void job_free(struct job *job);
bool job_is_cancelled(void *job); /* For struct wait_limit. */

/* Brings blobs into the store. Fails with ERR_NOT_FOUND, and fills `missing`, if any is nowhere. */
MUST_CHECK bool job_fetch(struct job *job, const struct digests *blobs, struct error *err);
/* Turns a stored blob's failure to read into a missing input, if that is what it is. False. */
bool job_lost(struct job *job, const struct digest *digest, struct error *err);
/* The response for a job that could not run. */
Reapi__ExecuteResponse *job_failure(struct job *job, const struct error *cause);

/* Resolves "." and ".." in `path`, which is relative to `dir`, which is relative to the root. NULL
 * if it is absolute or leaves the root. */
const char *job_path_in_root(struct arena *arena, const char *dir, const char *path);
