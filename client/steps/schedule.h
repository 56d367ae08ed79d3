/* Runs a plan: first the passes, then the steps, each as soon as its inputs exist. */
#pragma once

#include "client/build.h"

/* On the first failure the rest is stopped. Fails with ERR_FAILED if a tool did. */
MUST_CHECK bool schedule_run(struct build *build, struct error *err);
