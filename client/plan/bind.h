/* Binds a step to those of its paths that its text can ask for. */
#pragma once

#include "client/plan/step.h"

/* For the step's own copy, once it has its text. Where the tool knows no prefix maps, this applies
 * them to the text's file. */
MUST_CHECK bool bind_text(struct arena *arena, struct step *step, struct error *err);
