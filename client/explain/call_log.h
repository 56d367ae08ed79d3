/* What became of each call: for the log, the statistics and `cubby explain`. */
#pragma once

#include "client/explain/explanation.h"

#include <jansson.h>

const char *outcome_name(enum outcome outcome);
/* Writes the log line, and tells the daemon. Neither can fail the compile. */
void call_log_add(const struct planner *planner, const struct compilation *done,
                  const struct explanation *why, int64_t started_ms);
/* The line of the latest call that named `file`, or of any call if it is NULL. May be NULL. */
json_t *call_log_latest(struct daemon *daemon, const char *file);
