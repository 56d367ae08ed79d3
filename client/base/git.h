/* What a git checkout's own files say about it. Each function returns NULL if `root` is no
 * checkout, or if they do not say. */
#pragma once

#include "common/arena.h"

const char *git_commit(struct arena *arena, const char *root);
/* The last part of its first remote's address, without ".git". Clones and forks agree on it. */
const char *git_repository_name(struct arena *arena, const char *root);
