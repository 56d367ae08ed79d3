/* The `split_hip` setting: which device compiles can be done in two runs, and with what commands.
 * run/split.h explains the rest. */
#pragma once

#include "client/plan/plan.h"

/* NULL unless the step qualifies. Call it once the step's text and unit id are known. */
const struct split *clang_split(const struct plan *plan, const struct step *step);
