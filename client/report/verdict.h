/* What became of a call: for the log, the statistics and `cubby explain`. */
#pragma once

#include "client/cache/whole.h"

#include <jansson.h>

enum outcome {
    OUTCOME_HIT,
    OUTCOME_PARTIAL,
    OUTCOME_MISS,
    OUTCOME_BYPASS,
    OUTCOME_COUNT
};

struct verdict {
    enum outcome outcome;
    enum cause cause;
    struct strings reasons;
    const char *found_by;      /* Of a hit: "recall", "manifest" or "steps". */
    const struct whole *whole; /* NULL for a bypass. */
    int64_t started_ms;
};

const char *outcome_name(enum outcome outcome);
/* Writes the log line, and tells the daemon. Neither can fail the compile. */
void verdict_publish(struct build *build, const struct verdict *verdict);
/* The record of the latest call that named `file`, or of any call if it is NULL. May be NULL. */
json_t *verdict_latest(struct daemon *daemon, const char *file);
