/* An action's input root: a copy of the parts of this machine's file system that a step uses,
 * with the links that lead to them. */
#pragma once

#include "client/plan/plan.h"

/* Contents that the server may lack: in memory, or else in a local file. */
struct upload {
    struct digest digest;
    struct bytes data;
    const char *path;
    const char *tree_path; /* In the sealed root. NULL for a program. */
    bool stored;           /* The local store has it. */
};

struct uploads {
    struct upload *items;
    size_t count, capacity;
};

struct absolute_link {
    const char *path, *target;
};

struct input_root {
    const struct plan *plan;
    const struct tool *launcher; /* May be NULL. */
    const char *unit, *step;     /* Whose root it is, for hints. */
    struct node *top;
    struct table nodes;    /* By real path. */
    struct table withheld; /* Real paths that the setting `ship_toolchain` keeps here. */
    VEC(struct absolute_link) absolute_links; /* The sealed root has them as relative ones. */
    size_t changes;                           /* Grows whenever something is added. */
};

struct input_root input_root_new(const struct plan *plan, const struct tool *launcher);
/* Mirrors a local path, if it exists. A file that is not to be read becomes an empty one. */
MUST_CHECK bool input_root_mirror(struct input_root *root, const char *path, bool contents,
                                  struct error *err);
MUST_CHECK bool input_root_mirror_trace(struct input_root *root, const struct trace *trace,
                                        struct error *err);
/* Mirrors what a listing of a mirrored folder shows. */
void input_root_mirror_names(struct input_root *root, const char *path);
/* These two add what has no counterpart here. `path` is absolute and has no links. */
void input_root_put(struct input_root *root, const char *path, struct upload contents,
                    bool executable);
void input_root_put_folder(struct input_root *root, const char *path);
/* Returns the root's digest, and lists every file and Directory message once. */
struct digest input_root_seal(struct input_root *root, struct uploads *uploads);
void input_root_release(struct input_root *root);

struct upload upload_of(struct bytes data);
