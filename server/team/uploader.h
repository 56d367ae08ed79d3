/* The thread that sends what waits in the namespaces' upstream queues. */
#pragma once

#include "server/trust/trust.h"

struct uploader {
    struct trust_set *set;
    struct ticker ticker;
    _Atomic int64_t end_ms; /* When to give up, once the server is stopping. */
};

MUST_CHECK bool uploader_start(struct uploader *uploader, struct trust_set *set, struct error *err);
/* Gives what is left a few seconds. Safe on a zeroed one. */
void uploader_release(struct uploader *uploader);
