/* Runs a job somewhere else. The outputs are then in this server's store or at its upstream. */
#pragma once

#include "server/worker/job.h"

/* An action whose node is lost, full or stopping goes to another. */
MUST_CHECK Reapi__ExecuteResponse *forward_to_executors(struct job *job, struct error *err);
/* `platform` is a list of NAME=VALUE, which replace the action's properties of the same names. */
MUST_CHECK Reapi__ExecuteResponse *forward_upstream(struct job *job, const struct strings *platform,
                                                    struct error *err);
