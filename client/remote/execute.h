/* Runs a step on a worker. */
#pragma once

#include "client/build.h"
#include "client/remote/input_root.h"

/* Loads what remote_execute() shares between threads. Call it while planning. */
MUST_CHECK bool remote_prepare(struct build *build, struct error *err);
MUST_CHECK bool remote_load_launcher(struct build *build, struct error *err);
/* An empty root that follows the setting `ship_toolchain`. */
void remote_start_root(struct build *build, struct input_root *root);

/* On success the step's outputs are in place, and `trace` is as a local run would have left it.
 * `known` are needs that an earlier run of the step had. After a failure, run the step here. */
MUST_CHECK bool remote_execute(struct build *build, struct step *step, const struct needs *known,
                               struct trace **trace, struct error *err);
/* The same for the next compile of this source. Hints start with it. */
const char *remote_unit_name(const struct build *build);
