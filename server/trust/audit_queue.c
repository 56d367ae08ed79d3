#include "server/trust/audit_queue.h"

#include "common/clock.h"
#include "common/random.h"
#include "server/trust/trust.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum {
    MAX_AUDITS_WAITING = 4000,
    MAX_SAMPLES = 2000,
    SETTLE_MS = 1000, /* For the other entries of the same compile to arrive. */
    TAKE_WAIT_MS = 100,
};

static bool is_repeat(const struct audit_request *left, const struct audit_request *right)
{
    return left->trust == right->trust && left->running == right->running &&
           left->urgent == right->urgent &&
           (left->urgent ? left->write == right->write && left->report == right->report &&
                               left->install == right->install
                         : left->compile == right->compile);
}

void audit_queue_start(struct audit_queue *queue, struct arena *arena)
{
    queue->items = arena_alloc(arena, MAX_AUDITS_WAITING * sizeof *queue->items);
    queue->secret = strtoull(random_hex(arena, sizeof queue->secret), NULL, 16);
}

bool audit_queue_add(struct audit_queue *queue, const struct audit_request *request)
{
    HOLD(&queue->lock);
    EACH (known, queue)
        if (is_repeat(known, request))
            return true;
    if (!queue->served || queue->count >= (request->urgent ? MAX_AUDITS_WAITING : MAX_SAMPLES))
        return false;
    queue->items[queue->count++] = *request;
    pthread_cond_broadcast(&queue->changed);
    return true;
}

bool audit_queue_ask(struct trust *trust, uint64_t write, uint64_t report)
{
    return audit_queue_add(&trust->set->audits,
                           &(struct audit_request){trust, write, .report = report, .urgent = true});
}

void audit_queue_sample(struct trust *trust, uint64_t write, const char *compile)
{
    struct audit_queue *queue = &trust->set->audits;
    uint64_t hash = XXH3_64bits_withSeed(compile, strlen(compile), queue->secret);
    if ((double)(hash >> 11) < trust->set->settings->audit_share * 0x1p53)
        audit_queue_add(queue, &(struct audit_request){trust, write, hash,
                                                       .due_ms = clock_steady_ms() + SETTLE_MS});
}

bool audit_queue_take(struct audit_queue *queue, bool urgent, struct audit_request *request)
{
    HOLD(&queue->lock);
    EACH (next, queue) {
        if (next->running || next->urgent != urgent || next->due_ms > clock_steady_ms())
            continue;
        next->running = true;
        *request = *next;
        return true;
    }
    sync_wait_until(&queue->changed, &queue->lock, clock_steady_ms() + TAKE_WAIT_MS);
    return false;
}

void audit_queue_done(struct audit_queue *queue, const struct audit_request *request)
{
    HOLD(&queue->lock);
    EACH (known, queue)
        if (is_repeat(known, request) && known->write == request->write) {
            queue->count--;
            memmove(known, known + 1,
                    (size_t)(queue->items + queue->count - known) * sizeof *known);
            return;
        }
}

bool audit_queue_has(struct trust *trust, uint64_t write)
{
    struct audit_queue *queue = &trust->set->audits;
    HOLD(&queue->lock);
    EACH (known, queue)
        if (known->trust == trust && known->write == write)
            return true;
    return false;
}

size_t audit_queue_length(struct audit_queue *queue)
{
    HOLD(&queue->lock);
    return queue->count;
}

void audit_queue_wake(struct audit_queue *queue)
{
    HOLD(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}
