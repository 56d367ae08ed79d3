/* What a server needs to audit a compile: an input root with every file that it used, planning and
 * fingerprint included, and a description of the call. run/replay.c is the other end. */
#pragma once

#include "client/cache/inputs.h"
#include "client/plan/planner.h"

#include <ledger.pb-c.h>

/* Names both in `origin`. What the server lacks goes to the local store and into `publish`, so the
 * compile does not wait for the upload. Fails, saying why, where a replay could honestly differ. */
MUST_CHECK bool audit_inputs_take(struct planner *planner, const struct inputs *inputs,
                                  const struct step_results *results,
                                  const struct entry_log *entries, Cubby__Origin *origin,
                                  Local__Publish *publish, struct error *err);
