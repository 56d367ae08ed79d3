/* A need is something that a result turned out to depend on although its key does not hold it: a
 * file behind .incbin, a profile that was absent, the terminal's colours. */
#pragma once

#include "client/keys/key.h"

struct build;
struct step;

/* The values are stored in entries. */
enum need_kind {
    NEED_FILE,        /* `name` is a path with placeholders. */
    NEED_VARIABLE,    /* `name` is the variable's. */
    NEED_ENVIRONMENT, /* Every variable. */
    NEED_LOCATION,    /* Where the sources and the directory are. */
    NEED_NAMING,      /* What the outputs are called. */
    NEED_SEARCH,      /* The include path. */
    NEED_STYLE,       /* Terminal, colours and language. */
    NEED_MACHINE,     /* This machine's processors. */
    NEED_SOURCES,     /* Every byte of the sources, unused macros included. */
    NEED_KINDS
};

struct need {
    enum need_kind kind;
    const char *name; /* NULL for most kinds. */
    unsigned how;     /* ACCESS_*, for a file. */
};

struct needs {
    struct need *items;
    size_t count, capacity;
};

bool needs_have(const struct needs *needs, enum need_kind kind);
void needs_add(struct arena *arena, struct needs *needs,
               struct need need); /* Unless it is there. */
/* Those of `wanted` that `met` does not cover. */
struct needs needs_beyond(struct arena *arena, const struct needs *wanted, const struct needs *met);

/* Adds the need's present state, for one step or, with NULL, for the whole compile. A step's needs
 * become the whole compile's too. False if a file cannot be read. */
MUST_CHECK bool need_add_state(struct build *build, const struct step *step,
                               const struct need *need, struct key *key);
