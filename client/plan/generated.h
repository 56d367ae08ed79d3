/* A generated source may be preprocessed text already, but for a few directives. Its pass then
 * reads just those, which is ten times as fast, and the source itself stands for the rest of the
 * text. Such a pass runs with its step, once that source exists. */
#pragma once

#include "client/plan/plan.h"

/* Makes the step's pass read only the directives of `source`. */
void generated_plan(const struct plan *plan, struct step *step, const char *source);
/* Writes those directives before the pass runs, and appends the source to `text`. */
MUST_CHECK bool generated_write_directives(const struct pass *pass, struct buf *text,
                                           struct error *err);
