/* A call is one run of `cubby`: its command, surroundings and settings. Its arena owns nearly all
 * that the client allocates. */
#pragma once

#include "client/base/cancel.h"
#include "client/base/settings.h"

/* Set for every tool that Cubby runs, to the scratch folder. A Cubby among them steps aside. */
#define NESTED_VARIABLE "CUBBY_NESTED"

struct command {
    const char *program; /* A path. */
    struct strings argv, env;
};

struct terminal {
    bool present; /* Standard error is one. */
    unsigned columns;
};

struct call {
    struct arena *arena;
    struct settings settings;
    struct command command; /* `program` is NULL until call_set_command() has found it. */
    const char *wrapper;    /* The name of the wrapper that started this command, or NULL. */
    const char *copy_of;    /* The wrapper's own source, if it compiles another in its place. */
    const char *cwd;        /* Without links. */
    const char *pwd;        /* As the shell spells it, which is what compilers record. */
    struct terminal terminal;
    _Atomic bool shows_progress; /* A thread has a line on that terminal. */
    struct cancel cancel;
    pid_t cleanup; /* The process of run/cleanup.h, while steps run. */
};

void call_start(struct call *call, struct arena *arena, const char *const *env);
/* Only the first part of that, for a caller that has other variables to load the settings from. */
void call_start_unset(struct call *call, struct arena *arena, const char *const *env);
/* Takes the compiler and its arguments; a wrapper has chosen the program already. Skips other
 * caches' launchers, and links to Cubby or to them that stand on PATH under the compiler's name. */
MUST_CHECK bool call_set_command(struct call *call, const char *const *argv, struct error *err);
/* What a compiler with these variables would call the directory. */
const char *call_spelling(const struct call *call, const struct strings *env);
bool call_is_cache(struct arena *arena, const char *path); /* Or a link to one. */

/* Tells one boot of one machine from another, and with that the processor behind `native`. */
const char *call_boot_id(struct arena *arena);
