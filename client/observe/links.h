/* Resolves a path as realpath() does, for a tool whose own readlink() calls are not observed. */
#pragma once

#include "client/observe/trace.h"

/* Adds the links on the way to the absolute `path`. Returns where it leads, or NULL if nowhere. */
const char *links_follow(struct arena *arena, struct trace *trace, const char *path);
