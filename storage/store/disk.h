/* What a store asks of the file system that it is on. */
#pragma once

#include "common/error.h"

/* Fails with ERR_UNSUPPORTED on a network file system, where LMDB's locks and maps do not hold. */
MUST_CHECK bool disk_check_local(const char *dir, struct error *err);
