/* gcc opens a system header by its resolved path, so only its readlink() calls show the links on
 * the way. It makes one for every folder of every path that it tries, and holding them all takes
 * half as long as preprocessing does. So a small library, hook/realpath.c, reports just the paths
 * that resolve to another, and their links are followed here. */
#pragma once

#include "client/observe/run.h"

/* run_command() with `watch->links`, for a gcc. Where the library is not used by every program of
 * the run, the trace is emptied and the command runs once more. */
MUST_CHECK bool links_run(struct runner *runner, const struct command *command, struct watch *watch,
                          struct run *run, struct error *err);

/* Adds the links on the way to the absolute `path`. Returns where it leads, or NULL for a loop. */
const char *links_follow(struct arena *arena, struct trace *trace, const char *path);
