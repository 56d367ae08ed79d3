/* The folder in which one action runs. It holds `root`, the staged inputs; `tmp` and `shm`; and the
 * files `stdout` and `stderr`, which the action can reach only through its descriptors. */
#pragma once

#include "server/worker/file_cache.h"
#include "server/worker/inputs.h"

struct workspace {
    struct arena arena;
    struct file_cache *cache;
    const char *dir;
    int root_fd, stdout_fd, stderr_fd;
    VEC(struct copy *) copies;
};

MUST_CHECK bool workspace_open(struct workspace *workspace, const char *parent,
                               struct file_cache *cache, struct error *err);
/* Makes the inputs, the working directory and the outputs' folders. */
MUST_CHECK bool workspace_stage(struct workspace *workspace, struct job *job,
                                const struct inputs *inputs, struct error *err);
/* Opens the folder at `path`, which has no "..", below `root_fd`. It follows no link, since an
 * action may have changed the tree. Returns -1 and sets errno. */
int workspace_open_dir(int root_fd, const char *path, bool create);
/* Once the action's processes have ended. Safe on a zeroed workspace. */
void workspace_release(struct workspace *workspace);
