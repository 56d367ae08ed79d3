/* Signals arrive as reads from a descriptor, so that no handler needs a global. */
#pragma once

#include "common/error.h"

/* Takes over SIGTERM, SIGINT and SIGHUP, and blocks SIGPIPE. Call it before any thread starts. */
MUST_CHECK bool signals_open(int *fd, struct error *err);
int signals_read(int fd); /* Waits for a signal, and returns its number. */
