/* Where compile records are kept, and which of them a miss is compared with.
 *
 * A record lies under the key of its call's direct hit, so that the log line of an object's latest
 * call leads to it. It also lies under its source's name from the root, which is shared. Any
 * project may have a source of that name, so such a record counts only if it seems to be of this
 * one. */
#pragma once

#include "client/run/compile.h"

#include <entry.pb-c.h>

struct earlier_compile {
    const Entry__CompileRecord *record;
    const char *name; /* For people, such as "the shared entry". */
};

struct earlier_compiles {
    struct earlier_compile *items;
    size_t count, capacity;
};

void record_store(const struct planner *planner, const struct compilation *done,
                  const Entry__CompileRecord *record);
/* The nearest first. The remote is asked only if the local store has none. */
struct earlier_compiles record_find(const struct planner *planner, const struct compilation *done,
                                    const Entry__CompileRecord *own);
