/* A cheaper way to observe a preprocessor. Most of its calls are for a header that is not there or,
 * in gcc, readlink() on each folder of a system header's path. Holding them all takes half as long
 * as preprocessing does. A preloaded library, hook/library.c, logs the absent paths instead, and
 * reports only the paths that resolve to another. All else is observed as usual. */
#pragma once

#include "client/observe/run.h"

/* Like run_command(), for a `watch` with `links` and an empty trace. Unless every program of the
 * run gave the watch's greeting and all that it said still holds, the command runs once more
 * without it. */
MUST_CHECK bool hooked_run(struct runner *runner, const struct command *command,
                           struct watch *watch, struct run *run, struct error *err);
