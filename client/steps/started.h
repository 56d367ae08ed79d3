/* A wrapper in a plan, such as a script behind nvcc's -ccbin, runs for real each time. The compile
 * that it starts is planned and cached here, while its process waits, because only this call knows
 * the generated files that it reads. */
#pragma once

#include "client/build.h"

/* Runs the pass, and notes the compiler that it starts. */
MUST_CHECK bool started_run_pass(struct build *build, struct pass *pass, struct run *run,
                                 struct error *err);
/* Runs a step that has `plan_started`. The steps of what it starts take its place in the plan. No
 * other step may be running. */
MUST_CHECK bool started_run_step(struct build *build, struct step *step, struct error *err);
