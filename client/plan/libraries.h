/* The fingerprint's parts that are collections of files: the C and C++ libraries' headers, found
 * along the plan's search path, and the device libraries. Each covers the whole collection, so that
 * it stays the same when a unit includes one header more. */
#pragma once

#include "client/plan/planner.h"

/* A library that is not there gives the version "none". */
MUST_CHECK bool libraries_c(struct planner *planner, struct part *part, struct error *err);
MUST_CHECK bool libraries_cxx(struct planner *planner, struct part *part, struct error *err);
MUST_CHECK bool libraries_device(struct planner *planner, struct part *part, struct error *err);
/* The value of `#define name value` in a header, or NULL. */
const char *libraries_macro(struct arena *arena, const char *header, const char *name);
