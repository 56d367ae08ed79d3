/* File operations inside a tree that an action made or may have changed. None follows a link. */
#pragma once

#include "common/error.h"

/* Opens the folder at `path`, which has no "..", below `root_fd`. Returns -1 and sets errno. */
int beneath_open_dir(int root_fd, const char *path, bool create);
/* Removes a tree of any depth and any modes. */
void beneath_remove(const char *path);
