/* The per-user daemon's life: it takes a folder, serves its socket, and leaves when told to, when
 * idle, or when the folder is gone. */
#pragma once

#include "common/error.h"

/* Also true if another daemon already serves the folder. Once it serves, standard error is the
 * folder's log file: whoever started the daemon sees the end of its pipe. */
MUST_CHECK bool daemon_run(const char *dir, struct error *err);
