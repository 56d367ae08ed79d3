/* A dependency is something that a result turned out to depend on although its first key does not
 * hold it: a file behind .incbin, a profile that was absent, the terminal's colours. */
#pragma once

#include "client/keys/fields.h"

/* The values are stored in entries. */
enum dependency_kind {
    DEPENDS_ON_FILE,      /* `name` is a path, with placeholders where it may be relocated. */
    DEPENDS_ON_UNIT_FILE, /* `name` is the number of a file that the step's line markers name. */
    DEPENDS_ON_LOCATION,  /* Where the sources and the directory are. */
    DEPENDS_ON_NAMING,    /* What the outputs are called. */
    DEPENDS_ON_SEARCH,    /* The include path. */
    DEPENDS_ON_STYLE,     /* Terminal, colours and language. */
    DEPENDS_ON_MACHINE,   /* This machine's processors. */
    DEPENDS_ON_LAYOUT,    /* Where the project's folders lie within each other. */
    DEPENDS_ON_PREFIX,    /* Where the compiler's own headers are. */
    DEPENDENCY_KINDS
};

struct dependency {
    enum dependency_kind kind;
    const char *name; /* Only for a file. */
    unsigned how;     /* ACCESS_*, likewise. */
};

struct dependencies {
    struct dependency *items;
    size_t count, capacity;
};

bool dependencies_have(const struct dependencies *list, enum dependency_kind kind);
/* For a kind that names no file. Does nothing if it is there. */
void dependencies_add(struct arena *arena, struct dependencies *list, enum dependency_kind kind);
/* Those of `wanted` that `met` does not cover. */
struct dependencies dependencies_beyond(struct arena *arena, const struct dependencies *wanted,
                                        const struct dependencies *met);
struct dependency dependency_on_file(const struct plan *plan, const char *path); /* Its contents. */
/* The path here of a dependency on a file, or else NULL. `step` may be NULL. */
const char *dependency_path(const struct plan *plan, const struct step *step,
                            const struct dependency *dependency);

/* Adds the dependency's present state. False if a file cannot be read. */
MUST_CHECK bool dependency_add_state(struct key_fields *fields,
                                     const struct dependency *dependency);
/* Makes `key` the one that follows it. `all` are the dependencies so far, and the old key covers
 * the first `covered` of them. `step` is NULL for a whole compile. Fails likewise. */
MUST_CHECK bool dependencies_key(const struct plan *plan, const struct step *step,
                                 const struct dependencies *all, size_t covered,
                                 struct cache_key *key);
