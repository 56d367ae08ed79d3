#include "server/agent/uploads.h"

#include "common/clock.h"
#include "server/agent/shared.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_THREADS = 4,
    MAX_PENDING = 100000,
    RETRY_MS = 1000,
    GIVE_UP_MS = 90 * 1000, /* Longer than a remote is ever skipped. */
};

struct upload {
    TAILQ_ENTRY(upload) place;
    struct link *link;
    struct buf compile; /* A packed Publish. */
    size_t done;        /* Of its keys. */
    int64_t timeout_ms, added_ms, due_ms;
    bool last_try;
};

/* NULL when the thread is to end. */
static struct upload *take(struct uploads *uploads)
{
    HOLD(&uploads->lock);
    for (;;) {
        struct upload *upload = TAILQ_FIRST(&uploads->fresh);
        if (upload) {
            TAILQ_REMOVE(&uploads->fresh, upload, place);
        } else if (!(upload = TAILQ_FIRST(&uploads->retries))) {
            uploads->threads--;
            return NULL;
        } else if (uploads->finishing || upload->due_ms <= clock_steady_ms()) {
            TAILQ_REMOVE(&uploads->retries, upload, place);
        } else {
            sync_wait_until(&uploads->changed, &uploads->lock, upload->due_ms);
            continue;
        }
        upload->last_try = uploads->finishing || clock_steady_ms() - upload->added_ms > GIVE_UP_MS;
        return upload;
    }
}

static void try_later(struct uploads *uploads, struct upload *upload)
{
    HOLD(&uploads->lock);
    upload->due_ms = clock_steady_ms() + RETRY_MS;
    TAILQ_INSERT_TAIL(&uploads->retries, upload, place);
}

static void retire(struct uploads *uploads, struct upload *upload, const char *counter)
{
    if (counter)
        counters_add_one(uploads->counters, counter, 1);
    links_give_back(uploads->links, upload->link);
    buf_release(&upload->compile);
    free(upload);
    HOLD(&uploads->lock);
    uploads->pending--;
    uploads->retired++;
    if (uploads->finishing)
        pthread_cond_broadcast(&uploads->changed);
}

static bool send_origin(struct uploads *uploads, const struct transfer *via,
                        const Local__Publish *compile, struct error *err)
{
    HOLD(&uploads->origin_lock);
    return shared_publish_origin(via, compile, err);
}

static bool send_compile(struct uploads *uploads, struct upload *upload, const struct transfer *via,
                         struct error *err)
{
    AUTO(arena) arena = {0};
    struct standing standing = feed_insist(link_feed(upload->link), upload->timeout_ms);
    const Local__Publish *compile =
        message_unpack(&arena, &local__publish__descriptor, buf_bytes(&upload->compile), err);
    if (!compile ||
        (standing.is_cubby && compile->origin.len && !send_origin(uploads, via, compile, err)))
        return false;
    for (bool sent = false; upload->done < compile->n_keys; upload->done++) {
        if (!shared_publish(via, uploads->withdrawals, &standing, compile, upload->done, &sent,
                            err))
            return false;
        if (sent)
            counters_add_one(uploads->counters, "uploads", 1);
    }
    return true;
}

static void attempt(struct uploads *uploads, struct upload *upload)
{
    struct error err = {0};
    struct remote_features features;
    struct transfer via = {link_remote(upload->link, &err), uploads->withdrawals->store,
                           (struct rpc_wait){.timeout_ms = upload->timeout_ms}};
    if (via.remote && remote_features(via.remote, &via.wait, &features, &err) &&
        (!features.accepts_results || send_compile(uploads, upload, &via, &err))) {
        retire(uploads, upload, NULL);
        return;
    }
    links_note_error(uploads->links, &err);
    if (err.code == ERR_UNAVAILABLE && !upload->last_try)
        try_later(uploads, upload);
    else
        retire(uploads, upload, "uploads_failed");
}

static void work(void *uploads)
{
    for (struct upload *upload; (upload = take(uploads));)
        attempt(uploads, upload);
}

void uploads_add(struct uploads *uploads, struct link *link, const Local__Publish *compile,
                 int64_t timeout_ms)
{
    HOLD(&uploads->lock);
    if (!uploads->pending) {
        TAILQ_INIT(&uploads->fresh);
        TAILQ_INIT(&uploads->retries);
    }
    if (uploads->threads < MAX_THREADS && uploads->threads <= uploads->pending &&
        thread_group_start(&uploads->crew, work, uploads, NULL))
        uploads->threads++;
    if (!uploads->threads || uploads->pending == MAX_PENDING) {
        counters_add_one(uploads->counters, "uploads_failed", 1);
        return;
    }
    struct upload *upload = xmalloc(sizeof *upload);
    *upload =
        (struct upload){.link = link, .timeout_ms = timeout_ms, .added_ms = clock_steady_ms()};
    message_pack(&compile->base, &upload->compile);
    links_keep(uploads->links, link);
    TAILQ_INSERT_TAIL(&uploads->fresh, upload, place);
    uploads->pending++;
    pthread_cond_signal(&uploads->changed);
}

size_t uploads_pending(struct uploads *uploads)
{
    HOLD(&uploads->lock);
    return uploads->pending;
}

void uploads_flush(struct uploads *uploads)
{
    if (uploads->links && !uploads->finishing)
        links_reset(uploads->links);
    HOLD(&uploads->lock);
    uploads->finishing = true;
    pthread_cond_broadcast(&uploads->changed);
    for (size_t goal = uploads->retired + uploads->pending; uploads->retired < goal;)
        pthread_cond_wait(&uploads->changed, &uploads->lock);
}

void uploads_finish(struct uploads *uploads)
{
    uploads_flush(uploads);
    thread_group_join(&uploads->crew);
}
