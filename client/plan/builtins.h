/* The built-ins through which preprocessed text can still ask for the path of a source. Where the
 * whole text has none, and every option ignores paths, the project's folders stay out of a key. */
#pragma once

#include "common/buf.h"

enum {
    ASKS_NAME = 1 << 0, /* __builtin_FILE() or the like, which follows the maps for macros. */
    /* The name of a type, other than for assert(). clang names a lambda by its path. */
    ASKS_TYPE_NAME = 1 << 1,
    /* A pragma has a word that may be a macro. Preprocessing alone does not expand those. */
    ASKS_IN_PRAGMA = 1 << 2,
    ASKS_OFFLOAD = 1 << 3,   /* OpenMP or OpenACC regions, which are named after their files. */
    ASKS_IN_ASSERT = 1 << 4, /* Such a name, only where assert() hands it to the C library. */
    ASKS_FUNCTION_NAME =
        1 << 5, /* __func__, which has a type's name only in a conversion function. */
};

unsigned builtins_find(const struct buf *text);
/* The end of the string or character literal whose first quote is at `at`, or NULL. */
const char *builtins_skip_literal(const char *at);
