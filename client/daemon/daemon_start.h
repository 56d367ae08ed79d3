/* Connects to the daemon of the call's store, and starts one where none answers. */
#pragma once

#include "client/base/call.h"

const char *daemon_program(const struct call *call); /* The path of cubbyd, or NULL. */
/* Fails with ERR_NOT_FOUND if none runs, and with ERR_LIMIT if it is frozen. */
MUST_CHECK bool daemon_dial(const struct call *call, int *fd, struct error *err);
/* Fails with ERR_NOT_FOUND if none runs and `may_start` is false. */
MUST_CHECK bool daemon_connect(struct call *call, bool may_start, int *fd, struct error *err);
