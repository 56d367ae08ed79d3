/* When a daemon makes way for another version. Only a later wrapper displaces it, so two versions
 * never take turns. */
#pragma once

#include "common/arena.h"
#include "proto/wire/release.h"

#include <sys/stat.h>

struct succession {
    struct arena arena;
    /* Its own or its starter's: a wrapper beside an old cubbyd would only start that again. */
    struct release latest;
    const char *program;
    struct stat program_file;
};

void succession_start(struct succession *succession);
/* `version` is "" if the caller's frames cannot be read. */
bool succession_yields_to(const struct succession *succession, struct release caller);
bool succession_program_replaced(const struct succession *succession);
void succession_release(struct succession *succession);
