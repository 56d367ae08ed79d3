/* Remembers that another engine's runners cannot start a step, so that not every step is sent there
 * only to run locally afterwards. Threads may share it. */
#pragma once

#include "common/error.h"

#include <pthread.h>
#include <stdint.h>

struct runners {
    pthread_mutex_t lock;
    unsigned failures; /* In a row. */
    int64_t skip_until_ms;
    struct error cause;
};

/* Fails with ERR_UNAVAILABLE, and the cause, while the runners are skipped. */
MUST_CHECK bool runners_check(struct runners *runners, int64_t now_ms, struct error *err);
/* An action has ended without the launcher's result. That may be the fault of one step, so it takes
 * several in a row, unless the launcher has said for `certain` that no step can run there. */
void runners_note_failure(struct runners *runners, int64_t now_ms, bool certain, const char *cause);
void runners_reset(struct runners *runners); /* As after a step that did start. */
