/* Reaches into a tree that an action made or may have changed, without following a link. */
#pragma once

#include "common/error.h"

/* Opens the folder at `path`, which has no "..", below `root_fd`. Returns -1 and sets errno. */
int workspace_open_dir(int root_fd, const char *path, bool create);
