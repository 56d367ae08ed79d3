/* A pass whose program is a wrapper, such as a script behind nvcc's -ccbin, runs for real. */
#pragma once

#include "client/observe/observer.h"
#include "client/plan/pass.h"

/* `started` gets the compiler's command that the wrapper starts, and is empty if none is seen. */
MUST_CHECK bool wrapped_pass_run(struct observer *observer, const struct pass *pass,
                                 struct monitor *monitor, struct command *started, struct run *run,
                                 struct error *err);
