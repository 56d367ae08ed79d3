/* Reads the sources that a run opened: for what plan/directives.h looks for, and for keys. */
#pragma once

#include "client/observe/trace.h"
#include "client/plan/plan.h"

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

/* The digest of a file that the step's pass has read, for the step's key. That of a unity source
 * leaves out where the project lies, if that has no effect. False if the file has changed. */
MUST_CHECK bool source_digest(const struct plan *plan, const struct step *step, struct seen *seen,
                              struct digest *digest);
