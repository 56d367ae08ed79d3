/* Runs one preprocessing pass, and reads its text. */
#pragma once

#include "client/run/executor.h"

/* Fills `text`, which observations_add() has made. Fails with ERR_FAILED if the preprocessor does.
 */
MUST_CHECK bool pass_run(const struct executor *executor, struct preprocessed *text,
                         struct error *err);
