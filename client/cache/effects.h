/* Reads a trace for what the plan did not foresee: files that a step also wrote, and files that
 * it also depended on. */
#pragma once

#include "client/keys/dependencies.h"

/* Lists the files outside the scratch folder that were written, other than the step's declared
 * outputs. Returns why the run cannot be repeated from a cache, or NULL. `step` may be NULL. */
const char *effects_find_side_files(const struct plan *plan, const struct step *step,
                                    const struct trace *trace, struct strings *files);
/* The inputs that neither the step's key nor the plan accounts for. */
void effects_add_dependencies(const struct plan *plan, const struct step *step,
                              const struct trace *trace, struct dependencies *dependencies);
