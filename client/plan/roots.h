/* Path roots are the folders that differ from one checkout to the next: the project's root, the
 * build folder and temporary folders. Shared entries hold a placeholder for each. A wrong guess
 * here costs hits, because whatever is looked up through a placeholder is then checked at the
 * reader's own path. */
#pragma once

#include "client/base/call.h"
#include "client/base/key.h"

/* The scratch folder's name in keys, in objects and on workers. */
#define SCRATCH_ALIAS "/.cubby/tmp"
/* Starts a placeholder. In hidden text, the byte itself is doubled. */
#define PLACEHOLDER '\1'

struct root {
    const char *path;
    char mark;
    const char *relative; /* Its name under `paths = relative`, or NULL to follow its parent. */
};

struct roots {
    struct arena *arena;
    const char *pwd, *scratch;
    const char *source; /* As the command spells it. */
    const char *project, *build;
    bool project_known, build_known; /* From a setting or a marker file, rather than assumed. */
    struct strings prefixes;         /* Where the compilers are installed, unless that is /usr. */
    VEC(struct root) all;            /* The longest first. */
};

void roots_find(struct roots *roots, const struct call *call, const char *source,
                const char *scratch);

void roots_add_prefix(struct roots *roots, const char *compiler);

/* The source folder of the CMake build that `dir` lies in, or NULL. */
const char *roots_configured_from(struct arena *arena, const char *dir);

const char *roots_absolute(const struct roots *roots, const char *path);
/* Whether both spell one path. False if `right` is NULL. */
bool roots_same(const struct roots *roots, const char *left, const char *right);
const char *roots_alias_scratch(const struct roots *roots, const char *text);
void roots_hide_bytes(const struct roots *roots, struct bytes text, struct buf *out);
void roots_show_bytes(const struct roots *roots, struct bytes text, struct buf *out);
const char *roots_hide(const struct roots *roots, const char *text);
const char *roots_show(const struct roots *roots, const char *text);
void roots_add_hidden(const struct roots *roots, struct key *key, const char *label,
                      const struct strings *list);
bool roots_hold(const struct roots *roots, const char *path); /* It lies in one of the folders. */
bool roots_in_prefix(const struct roots *roots, const char *path);  /* And not in those. */
bool roots_is_left_by(const struct roots *roots, const char *path); /* Through "..". */
bool roots_appear(const struct roots *roots, struct bytes text);
bool roots_are_named(const struct roots *roots, struct bytes text); /* Hiding would change it. */
/* Whether a source's folder may be left out of a step's key. The system's own folders stay in. */
bool roots_movable(const struct roots *roots, const char *path);

/* The root's own path, with the placeholder of the next root above it. NULL if there is none. */
const char *roots_name_from_above(const struct roots *roots, const struct root *root);

const char *roots_source_name(const struct roots *roots); /* From the root. */
/* Names a translation unit: the same in every checkout, and different for two objects that may be
 * linked together. Without a known root it holds absolute paths, unless `may_repeat`. */
const char *roots_unit_name(const struct roots *roots, const char *output, bool may_repeat);

struct relative_name {
    const char *path, *name;
};

struct relative_names {
    struct relative_name *items;
    size_t count, capacity;
};

/* The prefix maps of `paths = relative` for a call with these arguments, the most specific last. */
struct relative_names roots_relative_names(const struct roots *roots, const struct strings *argv);
