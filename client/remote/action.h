/* Turns an input root into a REAPI Action, sends what the server lacks, and has it run. */
#pragma once

#include "client/daemon/daemon.h"
#include "client/remote/input_root.h"

/* Fails if the server lacks something that the root withholds. */
MUST_CHECK bool action_find_missing(struct daemon *daemon, const struct input_root *root,
                                    const struct uploads *uploads, struct uploads *missing,
                                    struct error *err);
MUST_CHECK bool action_run(struct daemon *daemon, struct input_root *root, uint64_t expected_memory,
                           Local__Execution **execution, struct error *err);
/* The output at `path`, or NULL. */
Local__Blob *action_output(const Local__Execution *execution, const char *path);
