#include "server/trust/audit_queue.h"

#include "common/clock.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_SAMPLES = 2000,
    MAX_REQUESTS = 4000,
    SETTLE_MS = 1000, /* For the other entries of the same compile to arrive. */
    TAKE_WAIT_MS = 100,
};

static bool is_repeat(const struct audit_request *left, const struct audit_request *right)
{
    return left->trust == right->trust && left->urgent == right->urgent &&
           (left->urgent ? left->write == right->write && left->report == right->report &&
                               left->install == right->install
                         : left->compile == right->compile);
}

bool audit_queue_add(struct audit_queue *queue, const struct audit_request *request)
{
    HOLD(&queue->lock);
    if (!queue->count)
        TAILQ_INIT(&queue->waiting);
    for (struct audit_request *known = TAILQ_FIRST(&queue->waiting); known;
         known = TAILQ_NEXT(known, place))
        if (is_repeat(known, request))
            return true;
    if (!queue->served || queue->count >= (request->urgent ? MAX_REQUESTS : MAX_SAMPLES))
        return false;
    struct audit_request *copy = xmalloc(sizeof *copy);
    *copy = *request;
    TAILQ_INSERT_TAIL(&queue->waiting, copy, place);
    queue->count++;
    pthread_cond_broadcast(&queue->changed);
    return true;
}

void audit_queue_sample(struct audit_queue *queue, struct trust *trust, uint64_t write,
                        const char *compile, double share)
{
    uint64_t hash = XXH3_64bits_withSeed(compile, strlen(compile), queue->secret);
    if ((double)(hash >> 11) < share * 0x1p53)
        audit_queue_add(queue, &(struct audit_request){.trust = trust,
                                                       .write = write,
                                                       .compile = hash,
                                                       .due_ms = clock_steady_ms() + SETTLE_MS});
}

bool audit_queue_take(struct audit_queue *queue, bool urgent, struct audit_request *request)
{
    HOLD(&queue->lock);
    for (struct audit_request *next = TAILQ_FIRST(&queue->waiting); next;
         next = TAILQ_NEXT(next, place)) {
        if (next->urgent != urgent || next->due_ms > clock_steady_ms())
            continue;
        *request = *next;
        TAILQ_REMOVE(&queue->waiting, next, place);
        free(next);
        queue->count--;
        queue->running++;
        return true;
    }
    sync_wait_until(&queue->changed, &queue->lock, clock_steady_ms() + TAKE_WAIT_MS);
    return false;
}

void audit_queue_done(struct audit_queue *queue)
{
    HOLD(&queue->lock);
    queue->running--;
}

size_t audit_queue_length(struct audit_queue *queue)
{
    HOLD(&queue->lock);
    return queue->count + queue->running;
}

void audit_queue_release(struct audit_queue *queue)
{
    for (struct audit_request *next = TAILQ_FIRST(&queue->waiting); next;) {
        struct audit_request *request = next;
        next = TAILQ_NEXT(request, place);
        free(request);
    }
    TAILQ_INIT(&queue->waiting);
    queue->count = 0;
}

void audit_queue_wake(struct audit_queue *queue)
{
    HOLD(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}
