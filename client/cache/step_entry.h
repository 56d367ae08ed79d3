/* A step's entry: its outputs, side files and messages, with the sources' paths as numbers. */
#pragma once

#include "client/cache/step_result.h"

/* Writes the outputs and marks the result as a hit. False if the entry is of no use. */
bool step_restore(const struct lookup *lookup, Local__Entry *entry, struct step_result *result);
/* Stores what a run produced. A result that may not be stored says why, and is no failure. */
MUST_CHECK bool step_store(struct lookup *lookup, const struct trace *trace,
                           struct step_result *result, struct error *err);
