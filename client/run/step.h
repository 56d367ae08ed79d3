/* Gets one step's outputs: from the store, from a worker, or by running it here. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/cutoff.h"

/* Fills `result`, which step_results_add() has made. In `earlier`, the steps that it reads from
 * have ended. Fails with ERR_FAILED, and sets the result's status, if the tool fails. */
MUST_CHECK bool step_run(const struct executor *executor, const struct observations *observations,
                         const struct step_results *earlier, struct cutoff *cutoff,
                         struct step_result *result, struct error *err);

/* Gives each input that has a second name that name. step_run() starts with this. */
MUST_CHECK bool step_link_inputs(const struct step *step, struct error *err);
