#include "server/agent/runners.h"

#include "common/sync.h"

#include <string.h>

enum {
    MOST_FAILURES = 3,
    SKIP_MS = 5 * 60 * 1000
};

bool runners_check(struct runners *runners, int64_t now_ms, struct error *err)
{
    HOLD(&runners->lock);
    return now_ms >= runners->skip_until_ms ||
           FAIL(err, ERR_UNAVAILABLE, "the runners are skipped for now, as they start no step: %s",
                runners->cause.message);
}

/* The count outlasts the pause, so that one more failure renews it. */
void runners_note_failure(struct runners *runners, int64_t now_ms, bool certain, const char *cause)
{
    HOLD(&runners->lock);
    runners->failures = certain ? MOST_FAILURES : runners->failures + 1;
    if (runners->failures < MOST_FAILURES)
        return;
    runners->skip_until_ms = now_ms + SKIP_MS;
    error_set(&runners->cause, ERR_FAILED, "%.*s", (int)strcspn(cause, "\n"), cause);
}

void runners_reset(struct runners *runners)
{
    HOLD(&runners->lock);
    runners->failures = 0;
    runners->skip_until_ms = 0;
}
