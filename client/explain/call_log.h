/* What became of each call: for the log, the statistics, `cubby explain` and `cubby summary`. */
#pragma once

#include "client/explain/call_end.h"

/* Writes the log line, and tells the daemon. Neither can fail the compile. */
void call_log_add(struct daemon *daemon, const struct compilation *done,
                  const struct call_end *end);
