/* A generated source may be preprocessed text already, but for a few directives. Its pass then
 * reads just those, which is ten times as fast, and the source itself stands for the rest of the
 * text. */
#pragma once

#include "client/build.h"

/* Makes the step's pass read the outline of `source`. */
void outline_plan(struct build *build, struct step *step, const char *source);
/* Writes the outline before the pass runs, and appends the source to `text`. */
MUST_CHECK bool outline_write(const struct pass *pass, struct buf *text, struct error *err);
