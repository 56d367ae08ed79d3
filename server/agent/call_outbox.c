#include "server/agent/call_outbox.h"

#include "common/log.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/rpc/client.h"
#include "proto/wire/methods.h"

#include <stdlib.h>

enum {
    BATCH_SIZE = 64 << 10, /* Small, so that no look-up waits long behind one on a slow link. */
    LARGEST_OUTBOX = 16 << 20,
};

struct batch {
    struct batch *next;
    struct buf packed; /* Requests, one after another, which unpack as one. */
    char *build_id;    /* Of its last call. */
};

static void drop_first(struct call_outbox *outbox)
{
    struct batch *batch = outbox->first;
    outbox->first = batch->next;
    outbox->size -= batch->packed.size;
    if (outbox->open == batch)
        outbox->open = NULL;
    buf_release(&batch->packed);
    free(batch->build_id);
    free(batch);
}

static struct batch *batch_with_room(struct call_outbox *outbox)
{
    if (outbox->open && outbox->open->packed.size < BATCH_SIZE)
        return outbox->open;
    struct batch **end = &outbox->first;
    while (*end)
        end = &(*end)->next;
    return *end = outbox->open = xcalloc(1, sizeof **end);
}

void call_outbox_add(struct call_outbox *outbox, const Cubby__Build *build, bool has_new_names,
                     const Cubby__BuildCall *call)
{
    HOLD(&outbox->lock);
    if (outbox->is_unwanted || outbox->size > LARGEST_OUTBOX)
        return;
    struct batch *batch = batch_with_room(outbox);
    Cubby__BuildRecord about = CUBBY__BUILD_RECORD__INIT, record = CUBBY__BUILD_RECORD__INIT;
    about.build = (Cubby__Build *)build;
    record.call = (Cubby__BuildCall *)call;
    Cubby__BuildRecord *records[] = {&about, &record};
    bool is_known = !has_new_names && text_equal(batch->build_id, build->id);
    Cubby__RecordCallsRequest request = CUBBY__RECORD_CALLS_REQUEST__INIT;
    request.records = is_known ? records + 1 : records;
    request.n_records = is_known ? 1 : 2;
    outbox->size -= batch->packed.size;
    message_pack(&request.base, &batch->packed);
    outbox->size += batch->packed.size;
    if (!is_known) {
        free(batch->build_id);
        batch->build_id = xstrdup(build->id);
    }
}

void call_outbox_set_wanted(struct call_outbox *outbox, bool wanted)
{
    HOLD(&outbox->lock);
    outbox->is_unwanted = !wanted;
    outbox->may_send = wanted;
    while (!wanted && outbox->first)
        drop_first(outbox);
}

void call_outbox_hold(struct call_outbox *outbox)
{
    HOLD(&outbox->lock);
    outbox->may_send = false;
}

/* Returns how many batches are to be sent. Later calls start another. */
static size_t seal(struct call_outbox *outbox)
{
    HOLD(&outbox->lock);
    size_t count = 0;
    if (!outbox->may_send)
        return 0;
    for (const struct batch *batch = outbox->first; batch; batch = batch->next)
        count++;
    outbox->open = NULL;
    return count;
}

/* False if it is worth another try. */
static bool send_batch(const struct batch *batch, struct remote *remote,
                       const struct wait_limit *wait, struct error *err)
{
    AUTO(arena) arena = {0};
    struct rpc_unary call = {TRUST_SERVICE "RecordCalls",
                             message_unpack(&arena, &cubby__record_calls_request__descriptor,
                                            buf_bytes(&batch->packed), err),
                             &cubby__record_calls_response__descriptor, 0};
    if (call.request && remote_call(remote, &call, wait, &arena, err))
        return true;
    if (err->code == ERR_UNAVAILABLE || err->code == ERR_CANCELLED || err->code == ERR_LIMIT)
        return false;
    LOG_WARN("calls_not_sent", "cause", err->message);
    return true;
}

void call_outbox_send(struct call_outbox *outbox, struct remote *remote,
                      const struct wait_limit *wait)
{
    for (size_t count = seal(outbox); count; count--) {
        struct error err = {0};
        bool is_done = send_batch(outbox->first, remote, wait, &err);
        HOLD(&outbox->lock);
        if (!is_done) {
            outbox->may_send = err.code == ERR_CANCELLED;
            return;
        }
        drop_first(outbox);
    }
}

void call_outbox_release(struct call_outbox *outbox)
{
    while (outbox->first)
        drop_first(outbox);
}
