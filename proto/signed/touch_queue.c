/* A lifecycle rule deletes by age, not by use. So a reader that may write touches what it uses. */
#include "proto/signed/signed_bucket.h"

#include "common/clock.h"

#include <stdlib.h>

enum {
    MAX_WAITING = 20000,
    MAX_THREADS = 8,
    CLOSING_MS = 3000,
};

struct touch {
    struct touch *next;
    struct arena arena;
    const char *name, *version;
    struct digests blobs;
};

static bool is_too_late(void *context)
{
    const struct touch_queue *queue = context;
    return queue->end_ms && clock_steady_ms() > queue->end_ms;
}

static struct touch *take(struct touch_queue *queue)
{
    HOLD(&queue->lock);
    struct touch *touch = queue->first;
    if (touch) {
        queue->first = touch->next;
        queue->count--;
    } else {
        queue->threads--;
    }
    return touch;
}

static bool carry_out(struct signed_bucket *bucket, const struct touch *touch, struct error *err)
{
    struct touch_queue *queue = &bucket->touches;
    struct wait_limit wait = {
        .timeout_ms = queue->timeout_ms, .cancelled = is_too_late, .context = queue};
    struct bucket_op op = {bucket->state, &wait, err};
    bool writes = false;
    if (!signed_bucket_writes(bucket, &wait, &writes, err) || !writes)
        return false;
    EACH (blob, &touch->blobs)
        if (!bucket->kind->find_blob(&op, blob, true))
            return false;
    return bucket->kind->touch(&op, touch->name, touch->version);
}

static void work(void *context)
{
    struct signed_bucket *bucket = context;
    struct touch_queue *queue = &bucket->touches;
    for (struct touch *touch; (touch = take(queue)); free(touch)) {
        struct error err = {0};
        if (!queue->refused && !is_too_late(queue) && !carry_out(bucket, touch, &err) &&
            err.code == ERR_DENIED)
            queue->refused = true;
        arena_release(&touch->arena);
    }
}

void touch_queue_add(struct signed_bucket *bucket, const struct wait_limit *wait,
                     const struct signed_entry *entry, const struct object *object)
{
    struct touch_queue *queue = &bucket->touches;
    if (!bucket->kind->touch || bucket->read_only || queue->refused || !object->modified_ms ||
        clock_wall_ms() - object->modified_ms < TOUCH_AFTER_MS)
        return;
    HOLD(&queue->lock);
    if (!queue->timeout_ms)
        queue->timeout_ms = wait->timeout_ms;
    if (queue->threads < MAX_THREADS && thread_group_start(&queue->group, work, bucket, NULL))
        queue->threads++;
    if (!queue->threads || queue->count == MAX_WAITING)
        return;
    struct touch *touch = xcalloc(1, sizeof *touch);
    touch->name = entry_object_name(&touch->arena, &entry->action);
    touch->version = object->version ? arena_strdup(&touch->arena, object->version) : NULL;
    EACH (blob, &entry->apart)
        PUSH(&touch->arena, &touch->blobs, *blob);
    touch->next = queue->first;
    queue->first = touch;
    queue->count++;
}

void touch_queue_release(struct touch_queue *queue)
{
    queue->end_ms = clock_steady_ms() + CLOSING_MS;
    thread_group_join(&queue->group);
}
