/* A cheaper way to observe a compiler. Most of its calls seek a header or, in gcc, are
 * readlink() on each folder of a system header's path. Holding them all takes half as long as
 * preprocessing does. A preloaded library, hook/library.c, logs instead which paths are absent,
 * which settled files it opens, and which paths resolve to another. All else is observed as usual.
 */
#pragma once

#include "client/observe/hook/protocol.h"
#include "client/observe/run.h"

/* Like run_command(), for a `watch` with `links` and an empty trace. The hook has `served` if every
 * program of the run gave the greeting and all that it said still holds. Otherwise the command runs
 * once more without it. */
MUST_CHECK bool hooked_pass(struct runner *runner, const struct command *command,
                            enum hook_report greeting, struct watch *watch, bool *served,
                            struct run *run, struct error *err);
/* For a `watch` without `links`, and a compiler whose pass the hook has served. It runs again
 * only after a failure that the hook may have caused. */
MUST_CHECK bool hooked_compile(struct runner *runner, const struct command *command,
                               struct watch *watch, struct run *run, struct error *err);
