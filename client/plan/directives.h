/* Two things that a source can do leave no mark in the preprocessed text, and look like any other
 * search for a header in a trace. So the source's own bytes have to rule them out. */
#pragma once

#include "client/plan/roots.h"

enum {
    /* It holds the path of one of the project's folders. */
    DIRECTIVES_SPELL_ROOT = 1 << 0,
    /* It names a header otherwise than by a literal, relative name. */
    DIRECTIVES_MAY_SPELL_ROOT = 1 << 1,
    /* It may have `#pragma GCC dependency`, which compares two files' times. */
    DIRECTIVES_COMPARE_TIMES = 1 << 2,
    DIRECTIVES_MAKE_PRAGMAS = 1 << 3, /* It has the _Pragma operator. */
    DIRECTIVES_ALL = (1 << 4) - 1
};

/* The second and the last are found only for a file `in_project`. */
unsigned directives_read(const struct roots *roots, struct bytes source, bool in_project);
