/* A build is the state of one compile on its way through recall, plan, steps and record. */
#pragma once

#include "client/cache/daemon.h"
#include "client/cause.h"
#include "client/keys/fingerprint.h"
#include "client/keys/needs.h"
#include "client/keys/places.h"
#include "client/observe/run.h"
#include "client/plan.h"

/* What became of the results that were cached, in a call that compiles them again. */
struct check {
    bool on, differed;
    bool by_chance;  /* A step or the whole is another, which a step's memory layout explains. */
    size_t compared; /* Steps. */
    uint64_t report;
    const Local__Blob *recalled; /* The output that the recall would have written. */
};

struct build {
    struct call *call;
    struct arena *arena;
    struct daemon daemon;
    struct snapshot snapshot;
    struct runner runner;
    struct slots *slots;

    const char *scratch; /* A private folder for intermediate files. */
    int scratch_lock;
    struct places places;
    const struct places *known_places; /* In a replay, the client's. */
    bool random_layout;                /* In a replay that is to show how a step can vary. */
    struct plan plan;
    struct fingerprint fingerprint;
    struct table tools;         /* By path. Filled while planning. */
    struct trace *planning;     /* What the plan depends on. */
    struct tool *launcher;      /* This program, if steps may go to a worker. */
    const char *opaque_because; /* Why the plan has an opaque step. */
    bool is_wrapper;            /* The call's program has turned out to be no compiler. */
    bool plan_again; /* The plan may follow the clock or the GPUs, so it is never recalled. */
    bool finished;   /* The original command has run, and `status` is its result. */
    int status;

    pthread_mutex_t lock; /* Guards what follows, which steps add to. */
    VEC(struct trace *) traces;
    struct trace *inputs;   /* What the passes and steps depend on. */
    struct needs needs;     /* What they depend on besides files. */
    struct table scanned;   /* What each source shows; see keys/directives.h. */
    bool unobserved;        /* A script or an unknown program took part. */
    bool preprocess_again;  /* The text follows more than the files' contents. */
    bool timed;             /* The files' times matter. */
    bool clocked;           /* The date or time reaches the text. */
    const char *unstorable; /* Why the result may not be recorded. */
    const char *remote_failure;
    VEC(Local__Put *)
    entries; /* Those that it found or made, in the order in which to share them. */
    bool made_entries;
    struct check check;
    struct bytes complaint; /* What the first tool that failed said. */
    enum cause declined;    /* Why the original command must run instead. */
};

void build_start(struct build *build, struct call *call);
/* Finds the project's folders and makes the scratch folder, which planning needs. */
MUST_CHECK bool build_prepare(struct build *build, const char *source, struct error *err);
void build_release(struct build *build); /* Removes the scratch folder. */

struct trace *build_new_trace(struct build *build);
const char *build_scratch_path(const struct build *build, const char *name);
const char *build_temporary_dir(const struct build *build); /* TMPDIR for every tool. */
bool build_in_scratch(const struct build *build, const char *path);
/* The command with the variables that Cubby sets for what it runs. */
struct command build_command(const struct build *build, struct command command);
/* Runs such a command without observation. See run_wrapper(). */
MUST_CHECK bool build_run_wrapper(struct build *build, const struct command *command,
                                  struct interception *interception, struct run *run,
                                  struct error *err);
void build_kill_tools(const struct build *build); /* All that it has started. */

/* Runs a command as part of planning. Its trace is merged into the plan's, and returned. */
MUST_CHECK bool build_ask(struct build *build, const struct command *command, struct run *run,
                          struct trace **trace, struct error *err);

void build_need(struct build *build, struct need need);
void build_need_location_if(struct build *build,
                            struct bytes text); /* If it names one of the project's folders. */
void build_unstorable(struct build *build, const char *why);
void build_note_failure(struct build *build, const struct run *run);
void build_decline(struct build *build, enum cause cause); /* The first cause stays. */

#define DECLINE(build, cause, err, ...)                                                            \
    (build_decline(build, cause), FAIL(err, ERR_UNSUPPORTED, __VA_ARGS__))
