/* One cubbyd at a time owns a folder. The lock is on the folder itself, so no file can be deleted
 * from under it, and it ends with the process. */
#pragma once

#include "common/error.h"

/* Creates the folder and opens it. */
MUST_CHECK bool lock_open(const char *dir, int *fd, struct error *err);
/* Fails with ERR_UNAVAILABLE while another process has the lock. Closing `fd` unlocks. */
MUST_CHECK bool lock_try(const char *dir, int fd, struct error *err);
