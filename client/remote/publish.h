/* Hands a finished compile to the daemon for uploading: its entries, and where they came from. */
#pragma once

#include "client/cache/inputs.h"
#include "client/plan/planner.h"

/* The steps of a compile that fails stay local, and go with the next one that uses them. */
void publish_compile(struct planner *planner, const struct inputs *inputs,
                     const struct step_results *results, const struct entry_log *entries);
