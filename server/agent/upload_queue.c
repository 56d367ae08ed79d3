#include "server/agent/upload_queue.h"

#include "common/clock.h"
#include "server/agent/remote_entries.h"

#include <stdlib.h>

enum {
    MAX_SENDERS = 4,
    MAX_PENDING = 100000,
    RETRY_MS = 1000,
    GIVE_UP_MS = 90 * 1000, /* Longer than a remote is ever skipped. */
};

struct upload {
    TAILQ_ENTRY(upload) place;
    struct pooled_remote *remote;
    struct buf compile; /* A packed Publish. */
    size_t done;        /* Of its keys. */
    int64_t timeout_ms, added_ms, due_ms;
    bool last_try;
};

/* NULL when the thread is to end. */
static struct upload *take(struct upload_queue *queue)
{
    HOLD(&queue->lock);
    for (;;) {
        struct upload *upload = TAILQ_FIRST(&queue->fresh);
        if (upload) {
            TAILQ_REMOVE(&queue->fresh, upload, place);
        } else if (!(upload = TAILQ_FIRST(&queue->retries))) {
            queue->sender_count--;
            return NULL;
        } else if (queue->flushing || upload->due_ms <= clock_steady_ms()) {
            TAILQ_REMOVE(&queue->retries, upload, place);
        } else {
            sync_wait_until(&queue->changed, &queue->lock, upload->due_ms);
            continue;
        }
        upload->last_try = queue->flushing || clock_steady_ms() - upload->added_ms > GIVE_UP_MS;
        return upload;
    }
}

static void try_later(struct upload_queue *queue, struct upload *upload)
{
    HOLD(&queue->lock);
    upload->due_ms = clock_steady_ms() + RETRY_MS;
    TAILQ_INSERT_TAIL(&queue->retries, upload, place);
}

static void finish(struct upload_queue *queue, struct upload *upload)
{
    upload->remote->users--;
    buf_release(&upload->compile);
    free(upload);
    HOLD(&queue->lock);
    queue->pending--;
    queue->finished++;
    if (queue->flushing)
        pthread_cond_broadcast(&queue->changed);
}

static bool send_origin(struct upload_queue *queue, const struct transfer *via,
                        const Local__Publish *compile, struct error *err)
{
    HOLD(&queue->origin_lock);
    return origin_upload(via, compile, err);
}

static bool send_compile(struct upload_queue *queue, struct upload *upload, struct error *err)
{
    struct transfer via;
    struct remote_features features;
    struct wait_limit wait = {.timeout_ms = upload->timeout_ms};
    if (!pooled_remote_reach(upload->remote, wait, &via, err) ||
        !remote_features(via.remote, &wait, &features, err))
        return false;
    if (!features.accepts_results)
        return true;
    uint64_t cursor = poller_insist(&upload->remote->poller, upload->timeout_ms).cursor;
    AUTO(arena) arena = {0};
    const Local__Publish *compile =
        message_unpack(&arena, &local__publish__descriptor, buf_bytes(&upload->compile), err);
    if (!compile || (compile->origin.len && remote_is_cubby(via.remote) &&
                     !send_origin(queue, &via, compile, err)))
        return false;
    for (; upload->done < compile->n_keys; upload->done++) {
        const uint8_t *key = compile->keys[upload->done].data;
        const Local__Entry *entry = local_cache_get(queue->cache, key, &arena);
        if (!entry || entry->kind == LOCAL__KIND__KIND_LOCAL || entry->fetched)
            continue;
        if (!entry_upload(&via, compile, key, entry, cursor, err))
            return false;
        counters_add_one(queue->counters, "uploads", 1);
    }
    return true;
}

static void attempt(struct upload_queue *queue, struct upload *upload)
{
    struct error err = {0};
    if (!send_compile(queue, upload, &err)) {
        counters_set_remote_error(queue->counters, &err);
        if (err.code == ERR_UNAVAILABLE && !upload->last_try) {
            try_later(queue, upload);
            return;
        }
        counters_add_one(queue->counters, "uploads_failed", 1);
    }
    finish(queue, upload);
}

static void work(void *queue)
{
    for (struct upload *upload; (upload = take(queue));)
        attempt(queue, upload);
}

void upload_queue_add(struct upload_queue *queue, struct pooled_remote *remote,
                      const Local__Publish *compile, int64_t timeout_ms)
{
    HOLD(&queue->lock);
    if (!queue->pending) {
        TAILQ_INIT(&queue->fresh);
        TAILQ_INIT(&queue->retries);
    }
    if (queue->sender_count < MAX_SENDERS && queue->sender_count <= queue->pending &&
        thread_group_start(&queue->senders, work, queue, NULL))
        queue->sender_count++;
    if (!queue->sender_count || queue->pending == MAX_PENDING) {
        counters_add_one(queue->counters, "uploads_failed", 1);
        return;
    }
    struct upload *upload = xmalloc(sizeof *upload);
    *upload =
        (struct upload){.remote = remote, .timeout_ms = timeout_ms, .added_ms = clock_steady_ms()};
    message_pack(&compile->base, &upload->compile);
    remote->users++;
    TAILQ_INSERT_TAIL(&queue->fresh, upload, place);
    queue->pending++;
    pthread_cond_signal(&queue->changed);
}

void upload_queue_flush(struct upload_queue *queue)
{
    HOLD(&queue->lock);
    queue->flushing = true;
    pthread_cond_broadcast(&queue->changed);
    for (size_t goal = queue->finished + queue->pending; queue->finished < goal;)
        pthread_cond_wait(&queue->changed, &queue->lock);
}

void upload_queue_release(struct upload_queue *queue)
{
    upload_queue_flush(queue);
    thread_group_join(&queue->senders);
}
