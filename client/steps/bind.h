/* Binds a step to those of its paths that its text can ask for. */
#pragma once

#include "client/build.h"

/* After the step's pass. For a tool that knows no prefix maps, it applies them to the text. */
MUST_CHECK bool bind_text(struct build *build, struct step *step, struct error *err);
