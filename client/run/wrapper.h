/* A script or launcher in the compiler's place always runs, once. Each compile that it starts
 * becomes a `cubby` of its own in that very process, with the wrapper's descriptors, directory and
 * variables, and with the first call's settings. The wrapper itself is in no key. */
#pragma once

#include "client/base/call.h"

#define WRAPPED_OPTION "--cubby-wrapped"

/* Runs the call's command, and sets `status` if it could be started. Declines unless a compile went
 * through Cubby. */
MUST_CHECK bool wrapper_run(struct call *call, int *status, struct error *err);
/* The other end. `argv` follows the option. Returns the compiler's command. */
const char *const *wrapper_call_start(struct call *call, struct arena *arena,
                                      const char *const *argv, const char *const *env);

/* Runs a wrapper up to its first compile, and makes that the call's command without running it. */
MUST_CHECK bool wrapper_reveal(struct call *call, struct error *err);
