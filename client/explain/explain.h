/* Finds out why a call was no hit. */
#pragma once

#include "client/explain/explanation.h"

/* Of a compile that succeeded. Unless it was a direct hit, this also leaves its compile record. */
struct explanation explain_compile(const struct planner *planner, const struct compilation *done);
/* Of one that failed with `err`, so that the original command runs. */
struct explanation explain_bypass(const struct daemon *daemon, const struct error *err);
