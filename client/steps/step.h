/* Gets one step's outputs: from the store, from a worker, or by running it here. */
#pragma once

#include "client/build.h"

/* Sets the step's outcome. Fails with ERR_FAILED, and sets its status, if the tool fails. */
MUST_CHECK bool step_run(struct build *build, struct step *step, struct error *err);
