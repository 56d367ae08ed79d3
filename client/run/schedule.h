/* Runs a plan's passes side by side, and each of its steps as soon as its inputs exist. On the
 * first failure the rest is stopped, but for the earlier steps that it takes to tell what the
 * driver would have printed. Both functions fail with ERR_FAILED if a tool did. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/executor.h"

/* The pass of a generated source has its item too, but runs with its step. */
MUST_CHECK bool schedule_passes(const struct executor *executor, struct observations *observations,
                                struct error *err);
MUST_CHECK bool schedule_steps(const struct executor *executor,
                               const struct observations *observations,
                               struct step_results *results, struct error *err);
