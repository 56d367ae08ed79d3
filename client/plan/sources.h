/* Reads the sources that a run opened for what plan/directives.h looks for. */
#pragma once

#include "client/observe/trace.h"
#include "client/plan/roots.h"

/* Remembers each file, since the passes of a GPU compile read mostly the same. Threads may share
 * it. A zeroed one is ready for use. */
struct scanner {
    pthread_mutex_t lock;
    struct table by_path;
};

/* Whether the file is a precompiled header or module, by its name. */
bool path_is_precompiled(const char *path);

/* Returns DIRECTIVES_*, for all the files together. */
unsigned scanner_read(struct scanner *scanner, const struct roots *roots, const struct trace *trace,
                      const struct command *command);
void scanner_release(struct scanner *scanner);
