/* What the kernel itself opens in order to start a program. */
#pragma once

#include "common/arena.h"

enum program_kind {
    PROGRAM_UNKNOWN,
    PROGRAM_ELF,
    PROGRAM_SCRIPT
};

struct program {
    enum program_kind kind;
    const char *interpreter; /* The loader, or the first word after "#!". NULL if there is none. */
    const char *first_line;  /* Of a script. */
};

struct program program_inspect(struct arena *arena, const char *path);
