/* Entries on their way to a remote, sent in the background. While a remote is away, they are tried
 * again for a short time and then dropped: they stay in the local cache either way. */
#pragma once

#include "server/agent/counters.h"
#include "server/agent/remote_pool.h"

#include <sys/queue.h>

struct upload_queue {
    struct local_cache *cache;
    struct counters *counters;

    struct thread_group senders;
    pthread_mutex_t origin_lock; /* So that a toolchain travels once. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    TAILQ_HEAD(, upload) fresh, retries;
    atomic_size_t pending; /* May be read without the lock. */
    size_t finished, sender_count;
    bool flushing;
};

void upload_queue_add(struct upload_queue *queue, struct pooled_remote *remote,
                      const Local__Publish *compile, int64_t timeout_ms);
/* From now on each upload has one more try. Waits for as many as are pending now. */
void upload_queue_flush(struct upload_queue *queue);
/* The same, once no more can be added. Safe on a zeroed queue. */
void upload_queue_release(struct upload_queue *queue);
