/* Puts what an action wrote into the store, and describes it. No link is followed. */
#pragma once

#include "server/worker/workspace.h"

/* Standard output, standard error, and those of the listed outputs that exist. */
MUST_CHECK bool outputs_collect(struct job *job, const struct workspace *workspace,
                                const struct settings *settings, bool only_streams,
                                Reapi__ActionResult *result, struct error *err);
