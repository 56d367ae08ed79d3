/* Paths as text. Nothing here looks at the file system. Results live in the arena. */
#pragma once

#include "common/arena.h"

const char *path_base(const char *path);                     /* Points into `path`. */
const char *path_dir(struct arena *arena, const char *path); /* "." for a bare name. */
/* Returns `name` itself if it is absolute. */
const char *path_join(struct arena *arena, const char *dir, const char *name);
/* Drops "." components and repeated or trailing slashes, which never changes the file named. */
const char *path_tidy(struct arena *arena, const char *path);
/* Also folds "..", which is right only where no symbolic link comes before it. */
const char *path_fold(struct arena *arena, const char *path);
/* The part of `path` below `dir`: "" for `dir` itself, NULL if it lies elsewhere. */
const char *path_below(const char *path, const char *dir);

bool path_is_name_char(char byte);
bool path_is_plain(const char *path); /* Only such and slashes, which no tool escapes. */
