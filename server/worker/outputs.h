/* Puts what an action wrote into the store, and describes it. No link is followed. */
#pragma once

#include "server/worker/workspace.h"

/* Standard output and standard error. */
MUST_CHECK bool outputs_collect_streams(struct job *job, const struct workspace *workspace,
                                        Reapi__ActionResult *result, struct error *err);
/* The outputs that exist, of those that the command lists. */
MUST_CHECK bool outputs_collect(struct job *job, const struct workspace *workspace,
                                const struct settings *settings, Reapi__ActionResult *result,
                                struct error *err);
