/* Asks a driver what it would run. */
#pragma once

#include "client/build.h"

/* Runs `command` with `option` appended, and declines the call if the driver rejects it. */
MUST_CHECK bool drivers_dry_run(struct build *build, const struct command *command,
                                const char *option, struct run *run, struct trace **trace,
                                struct error *err);
