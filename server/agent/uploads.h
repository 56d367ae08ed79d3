/* Entries on their way to a remote, sent in the background. While a remote is away, they are tried
 * again for a short time and then dropped: they stay in the local store either way. */
#pragma once

#include "common/sync.h"
#include "server/agent/counters.h"
#include "server/agent/links.h"

#include <sys/queue.h>

struct uploads {
    struct withdrawals *withdrawals;
    struct links *links;
    struct counters *counters;

    struct thread_group crew;
    pthread_mutex_t origin_lock; /* So that a toolchain travels once. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, upload) fresh, retries;
    size_t pending, retired, threads;
    bool finishing;
};

void uploads_add(struct uploads *uploads, struct link *link, const Local__Publish *compile,
                 int64_t timeout_ms);
size_t uploads_pending(struct uploads *uploads);
/* From now on each upload has one more try. Waits for as many as are pending now. */
void uploads_flush(struct uploads *uploads);
/* The same, once no more can be added. Safe on zeroed uploads. */
void uploads_finish(struct uploads *uploads);
