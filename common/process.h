/* The one way to start a process. It is safe in a threaded program: the child makes only system
 * calls before it executes. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <sys/resource.h>
#include <sys/types.h>

struct process_spec {
    const char *program; /* A path; no search is made. */
    const char *const *argv;
    const char *const *env;
    const char *dir; /* NULL: the caller's. */
    int stdio[3];    /* -1: /dev/null. The child gets no other descriptor. */
    bool inherits;   /* It gets all of the caller's descriptors instead, as after exec(). */
    bool new_session;
    bool outlives_parent; /* Otherwise it is killed when the calling thread ends. */
    /* Runs in the child just before it executes, with system calls only. False sets errno. */
    bool (*prepare)(void *context);
    void *context;
};

/* Starts the child with no signal blocked. If it cannot execute, it says why on its standard error
 * and exits with 127. */
MUST_CHECK bool process_start(const struct process_spec *spec, pid_t *pid, struct error *err);
int process_wait(pid_t pid); /* Returns the wait status. */
int process_wait_with_usage(pid_t pid, struct rusage *usage);
int process_exit_code(int status); /* As a shell reports it: 128 + N for signal N. */
/* Kills every process that was started with this "NAME=value", which must be unique to them. */
void process_kill_marked(const char *assignment);

const char *process_self(struct arena *arena); /* This program's real path, or NULL. */
/* The paths that a search for `name` would try, in order. A name with a slash is its own. */
struct strings process_candidates(struct arena *arena, const char *name, const char *search_path);
const char *process_find(struct arena *arena, const char *name, const char *search_path);
/* A program that Cubby itself needs: from PATH, from beside this one, or from the release archive.
 * The system's comes first, since a security policy may allow only that one. NULL if none is. */
const char *process_find_helper(struct arena *arena, const char *name);

/* An environment is a list of "NAME=value". */
const char *env_get(const struct strings *env, const char *name);
/* The value of the first of these that is set and not empty, or NULL. */
const char *env_get_first(const struct strings *env, const char *const *names);
/* A copy of `env` with one variable set, or removed if `value` is NULL. */
struct strings env_with(struct arena *arena, const struct strings *env, const char *name,
                        const char *value);
