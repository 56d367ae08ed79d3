/* A wrapper in a plan, such as a script behind nvcc's -ccbin, runs for real each time. The compile
 * that it starts is planned and cached here, while its process waits, because only this call knows
 * the generated files that it reads. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/executor.h"

/* Like step_run(), for a step that has `plan_started`. No other step may be running. If it starts
 * compiles that go through the cache, `started` gets their results, and the first of them has what
 * the wrapper printed. */
MUST_CHECK bool host_wrapper_run(const struct executor *executor,
                                 const struct observations *observations,
                                 const struct step_results *earlier, struct step_result *result,
                                 struct step_results *started, struct error *err);
