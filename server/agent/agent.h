/* The agent is the daemon that each user's `cubby` talks to: `cubbyd --local`. It keeps the local
 * store, and does all that needs a remote. This header is all that the rest of cubbyd uses of it.
 */
#pragma once

#include "common/error.h"

/* Takes the folder and serves its socket until told to stop, until idle, or until the folder is
 * gone. Also true if another daemon already serves the folder. Once it serves, standard error is
 * the folder's log file: whoever started the daemon sees the end of its pipe. */
MUST_CHECK bool agent_run(const char *dir, struct error *err);
