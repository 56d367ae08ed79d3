/* Early cut-off for HIP's device compiles. See run/cutoff.h. */
#pragma once

#include "client/plan/plan.h"

/* Whether the release and the step's options allow it. No setting has a part in that. */
bool clang_probe_fits(const struct plan *plan, const struct step *step);
bool clang_probe(const struct plan *plan, const struct step *step, struct probe_plan *probe);
