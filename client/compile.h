/* One compile: recall, plan, steps, record. */
#pragma once

#include "client/report/verdict.h"

/* Declines a command that is no compile, without running anything. */
MUST_CHECK bool compile_screen(struct build *build, const struct command *command,
                               const char **source, struct error *err);
/* Screens the call, plans it and takes the fingerprint. */
MUST_CHECK bool compile_plan(struct build *build, struct error *err);
/* On success the outputs are written, and `whole` has what is to be printed. On failure the
 * original command must run, unless build->finished. */
MUST_CHECK bool compile(struct build *build, struct whole *whole, struct verdict *verdict,
                        struct error *err);
