/* A step's entry: its outputs, side files and messages, with the sources' paths as numbers. */
#pragma once

#include "client/cache/result.h"

/* Writes the outputs and marks the step as a hit. False if the entry is of no use. */
bool step_restore(struct build *build, struct step *step, Local__Entry *entry);
/* Stores what a run produced. A result that may not be stored is noted in the build, and is no
 * failure. */
MUST_CHECK bool step_record(struct lookup *lookup, struct step *step, const struct trace *trace,
                            struct error *err);
