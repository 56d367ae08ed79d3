/* A cheaper way to observe a preprocessor. Most of its calls seek a header or, in gcc, are
 * readlink() on each folder of a system header's path. Holding them all takes half as long as
 * preprocessing does. A preloaded library, hook/library.c, logs instead which paths are absent,
 * which settled files it opens, and which paths resolve to another. All else is observed as usual.
 */
#pragma once

#include "client/observe/run.h"

/* Like run_command(), for a `watch` with `links` and an empty trace. Unless every program of the
 * run gave the greeting and all that it said still holds, the command runs once more without the
 * hook. */
MUST_CHECK bool hooked_run(struct runner *runner, const struct command *command,
                           enum hook_report greeting, struct watch *watch, struct run *run,
                           struct error *err);
