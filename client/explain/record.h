/* Every compile that is planned leaves a record of what went into it, under its source's name from
 * the root. The next miss of that source is explained by comparing the two. */
#pragma once

#include "client/cache/inputs.h"
#include "client/plan/planner.h"

#include <entry.pb-c.h>

Entry__CompileRecord *record_of(const struct plan *plan, const struct inputs *inputs);
void record_store(const struct planner *planner, const Entry__CompileRecord *record, bool uploads);
/* NULL if there is none. `there` names its compile for people, such as "the shared entry". */
const Entry__CompileRecord *record_previous(const struct planner *planner, const char **there);
