/* Tells a busy daemon from a frozen one. The first call to find it frozen leaves a mark in its
 * folder, so that later calls do not wait as well. A daemon that runs removes the mark. */
#pragma once

#include "client/base/call.h"

enum {
    DAEMON_SILENCE_MS = 5 * 1000
};

/* Waits until `fd` has a reply, for `patience_ms` at most, and only while the daemon is alive. */
MUST_CHECK bool daemon_await(const struct call *call, int fd, int patience_ms, struct error *err);

bool daemon_seems_frozen(const struct call *call);
/* Leaves the mark, and fails with ERR_LIMIT. */
MUST_CHECK bool daemon_fail_frozen(const struct call *call, struct error *err);
