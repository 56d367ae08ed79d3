/* An action's input tree, read from its Directory messages and checked before anything is made. */
#pragma once

#include "server/worker/input_tree.h"

struct input_file {
    const char *path;
    struct digest digest;
    bool executable;
};

struct input_link {
    const char *path, *target;
};

/* Paths are relative to the root. A folder comes before all that is in it. */
struct inputs {
    struct strings folders;
    VEC(struct input_file) files;
    VEC(struct input_link) links;
};

/* Allocates in the job's arena. The files' own blobs are not fetched. */
MUST_CHECK bool inputs_read(struct inputs *inputs, struct job *job, const struct settings *settings,
                            struct error *err);
