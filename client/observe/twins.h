/* Twins are files of one compile that have equal contents. Under `#pragma once`, clang takes two of
 * them for one header if they are one file, and gcc if their times are equal too. So these two
 * relations are inputs, although no single file's identity or time is. */
#pragma once

#include "client/observe/trace.h"

struct twin {
    struct seen *seen;
    /* Positions in the list: of the first twin that is this very file, and of the first that has
     * these contents and this time. */
    uint32_t same_file, same_time;
};

struct twins {
    struct twin *items;
    size_t count, capacity;
};

/* Among the files that the trace read, in its order. */
struct twins twins_find(const struct trace *trace);
