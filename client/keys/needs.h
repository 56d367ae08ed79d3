/* A need is something that a result turned out to depend on although its key does not hold it: a
 * file behind .incbin, a profile that was absent, the terminal's colours. */
#pragma once

#include "client/keys/key.h"

struct build;
struct step;

/* The values are stored in entries. */
enum need_kind {
    NEED_FILE,      /* `name` is a path, with placeholders where it may be relocated. */
    NEED_UNIT_FILE, /* `name` is the number of a file that the step's line markers name. */
    NEED_LOCATION,  /* Where the sources and the directory are. */
    NEED_NAMING,    /* What the outputs are called. */
    NEED_SEARCH,    /* The include path. */
    NEED_STYLE,     /* Terminal, colours and language. */
    NEED_MACHINE,   /* This machine's processors. */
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

/* The path here of a need for a file, or else NULL. */
const char *need_path(const struct build *build, const struct step *step, const struct need *need);
/* Adds the need's present state, for one step or, with NULL, for the whole compile. A step's needs
 * become the whole compile's too. False if a file cannot be read. */
MUST_CHECK bool need_add_state(struct build *build, const struct step *step,
                               const struct need *need, struct key *key);
/* Adds which of these files are twins, as keys/twins.h explains. */
void needs_add_twins(struct build *build, const struct step *step, const struct needs *needs,
                     struct key *key);
