#include "server/agent/agent.h"

#include "proto/wire/frame.h"
#include "proto/wire/release.h"
#include "server/agent/entries.h"
#include "server/agent/exchange.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_MAX_SIZE (UINT64_C(10) << 30)
#define LIMIT_STATE "max_size"

enum {
    DEFAULT_IDLE_MS = 10 * 60 * 1000,
    DEFAULT_TIMEOUT_MS = 3000,
    /* A new daemon holds its first hit this long at most, to hear what has been withdrawn. */
    CATCH_UP_MS = 2000,
    MAX_INLINE = FRAME_MAX_SIZE / 2,
};

bool agent_open(struct agent *agent, const char *dir, struct error *err)
{
    AUTO_FREE char *path = xprintf("%s/store", dir);
    if (!(agent->store = store_open(path, 0, err)))
        return false;
    /* The limit is remembered: the default must not shrink a store that was allowed more. */
    AUTO(buf) limit = {0};
    store_set_limit(agent->store, store_get_state(agent->store, LIMIT_STATE, &limit)
                                      ? strtoull(buf_text(&limit), NULL, 10)
                                      : DEFAULT_MAX_SIZE);
    counters_load(&agent->counters, agent->store);
    agent->idle_ms = DEFAULT_IDLE_MS;
    withdrawals_load(&agent->withdrawals, agent->store);
    agent->links.withdrawals = &agent->withdrawals;
    agent->uploads = (struct uploads){
        .withdrawals = &agent->withdrawals, .links = &agent->links, .counters = &agent->counters};
    return true;
}

bool agent_is_busy(struct agent *agent)
{
    return uploads_pending(&agent->uploads) > 0;
}

void agent_count_damage(struct agent *agent)
{
    HOLD(&agent->damage_lock);
    uint64_t damaged = store_usage(agent->store).damaged;
    if (damaged > agent->damage_counted)
        counters_add_one(&agent->counters, "fault.store_damaged", damaged - agent->damage_counted);
    agent->damage_counted = damaged;
}

void agent_close(struct agent *agent)
{
    uploads_finish(&agent->uploads);
    links_release(&agent->links);
    counters_release(&agent->counters);
    store_close(agent->store);
    agent->store = NULL;
}

static void apply_session(struct caller *caller, const Local__Session *session)
{
    struct agent *agent = caller->agent;
    caller_release(caller);

    caller->timeout_ms = session->remote_timeout_ms && session->remote_timeout_ms < INT32_MAX
                             ? (int64_t)session->remote_timeout_ms
                             : DEFAULT_TIMEOUT_MS;
    caller->link = *session->remote ? links_take(&agent->links, session, caller->timeout_ms) : NULL;
    caller->read_only = session->read_only;
    caller->require_worker = session->require_worker;
    if (session->idle_ms)
        agent->idle_ms = session->idle_ms;
    if (session->max_size && session->max_size != store_usage(agent->store).max_size) {
        AUTO_FREE char *text = xprintf("%" PRIu64, session->max_size);
        store_put_state(agent->store, LIMIT_STATE, bytes_of(text));
        store_set_limit(agent->store, session->max_size);
    }
}

void caller_release(struct caller *caller)
{
    links_give_back(&caller->agent->links, caller->link);
    caller->link = NULL;
}

bool exchange_check_key(ProtobufCBinaryData key, struct error *err)
{
    return key.len == HASH_SIZE || FAIL(err, ERR_INVALID, "a key must have %d bytes", HASH_SIZE);
}

bool exchange_has_descriptor(const struct exchange *exchange, struct error *err)
{
    return exchange->passed >= 0 || FAIL(err, ERR_INVALID, "the request needs a descriptor");
}

static bool look_up(struct exchange *exchange)
{
    const Local__Get *get = exchange->request->get;
    const struct caller *caller = exchange->caller;
    Local__Entry *entry = entries_get(exchange->withdrawals, get->key.data, exchange->arena);
    if (entry && entry->n_sources && caller->link) {
        feed_await(link_feed(caller->link),
                   caller->timeout_ms < CATCH_UP_MS ? caller->timeout_ms : CATCH_UP_MS);
        entry = withdrawals_end(exchange->withdrawals, entry) ? NULL : entry;
    }
    uint64_t limit = get->inline_limit < MAX_INLINE ? get->inline_limit : MAX_INLINE;
    if (!entry || !entries_inline(exchange->store, entry, limit, exchange->arena, NULL))
        return false;
    exchange->reply->entry = entry;
    return true;
}

static bool handle_get(struct exchange *exchange, struct error *err)
{
    const Local__Get *get = exchange->request->get;
    struct link *link = get->shared ? exchange->caller->link : NULL;
    if (!exchange_check_key(get->key, err))
        return false;
    if (!look_up(exchange) && link)
        exchange->reply->from_remote = relay_entry(exchange) && look_up(exchange);
    exchange->reply->wants_replays = link && feed_await(link_feed(link), 0).wants_replays;
    return true;
}

static void upload(const struct caller *caller, const Local__Publish *compile)
{
    if (caller->link && !caller->read_only)
        uploads_add(&caller->agent->uploads, caller->link, compile, caller->timeout_ms);
}

static bool handle_put(struct exchange *exchange, struct error *err)
{
    Local__Put *put = exchange->request->put;
    if (!exchange_check_key(put->key, err) || !entries_take_files(exchange->store, put->entry, err))
        return false;
    if (put->verify && !dispute_if_other(exchange))
        return true;
    entries_name(exchange->arena, put->key.data, put->entry, exchange->withdrawals->epoch);
    exchange->reply->sources = put->entry->sources;
    exchange->reply->n_sources = put->entry->n_sources;
    if (put->incomplete)
        return true;
    if (!entries_put(exchange->withdrawals, put->key.data, put->entry, err))
        return false;
    Local__Publish alone = LOCAL__PUBLISH__INIT;
    alone.keys = &put->key;
    alone.n_keys = 1;
    if (put->entry->kind != LOCAL__KIND__KIND_MEMO && !put->deferred)
        upload(exchange->caller, &alone);
    return true;
}

static bool handle_publish(struct exchange *exchange, struct error *err)
{
    const Local__Publish *compile = exchange->request->publish;
    for (size_t i = 0; i < compile->n_keys; i++)
        if (!exchange_check_key(compile->keys[i], err))
            return false;
    upload(exchange->caller, compile);
    return true;
}

static bool handle_store(struct exchange *exchange, struct error *err)
{
    struct digest digest;
    return local_blob_read(exchange->request->store, &digest, err) &&
           exchange_has_descriptor(exchange, err) &&
           store_add_fd(exchange->store, &digest, exchange->passed, err);
}

static bool handle_store_all(struct exchange *exchange, struct error *err)
{
    const Local__Blobs *all = exchange->request->store_all;
    for (size_t i = 0; i < all->n_blobs; i++) {
        struct digest digest;
        if (!local_blob_read(all->blobs[i], &digest, err) ||
            !store_add(exchange->store, &digest, ENCODING_PLAIN, field_bytes(all->blobs[i]->data),
                       err))
            return false;
    }
    return true;
}

static bool handle_fetch(struct exchange *exchange, struct error *err)
{
    struct digest digest;
    return local_blob_read(exchange->request->fetch, &digest, err) &&
           exchange_has_descriptor(exchange, err) &&
           store_read_to_fd(exchange->store, &digest, exchange->passed, err);
}

static bool handle_finish(struct exchange *exchange, struct error *err)
{
    const Local__Finish *finish = exchange->request->finish;
    counters_add(&exchange->caller->agent->counters, finish->add, finish->n_add);
    if (exchange->caller->link)
        feed_add_usage(link_feed(exchange->caller->link), finish);
    for (size_t i = 0; i < finish->n_memos; i++) {
        const Local__Put *memo = finish->memos[i];
        if (!exchange_check_key(memo->key, err) ||
            !entries_put(exchange->withdrawals, memo->key.data, memo->entry, err))
            return false;
    }
    return true;
}

static bool handle_status(struct exchange *exchange, struct error *err)
{
    (void)err;
    store_sync(exchange->store);
    struct store_usage usage = store_usage(exchange->store);
    Local__Status *status = message_new(exchange->arena, &local__status__descriptor);
    status->version = (char *)release_own().version;
    status->pid = (uint32_t)getpid();
    status->size = usage.size;
    status->max_size = usage.max_size;
    status->entries = usage.entries;
    struct agent *agent = exchange->caller->agent;
    status->uploads_pending = uploads_pending(&agent->uploads);
    status->last_remote_error = links_last_error(&agent->links, exchange->arena);
    agent_count_damage(agent);
    counters_report(&agent->counters, exchange->arena, status);
    exchange->reply->status = status;
    return true;
}

static bool handle_zero_counters(struct exchange *exchange, struct error *err)
{
    (void)err;
    agent_count_damage(exchange->caller->agent);
    counters_zero(&exchange->caller->agent->counters);
    links_forget_error(&exchange->caller->agent->links);
    return true;
}

static bool handle_clear(struct exchange *exchange, struct error *err)
{
    (void)err;
    store_clear(exchange->store);
    return true;
}

static bool handle_session(struct exchange *exchange, struct error *err)
{
    const Local__Request *request = exchange->request;
    return (request->session && !request->base.n_unknown_fields) ||
           FAIL(err, ERR_UNSUPPORTED, "the request is not known");
}

static bool (*const handlers[])(struct exchange *, struct error *) = {
    [LOCAL__REQUEST__CALL__NOT_SET] = handle_session,
    [LOCAL__REQUEST__CALL_GET] = handle_get,
    [LOCAL__REQUEST__CALL_PUT] = handle_put,
    [LOCAL__REQUEST__CALL_PUBLISH] = handle_publish,
    [LOCAL__REQUEST__CALL_DOUBT] = dispute_doubt,
    [LOCAL__REQUEST__CALL_STORE] = handle_store,
    [LOCAL__REQUEST__CALL_STORE_ALL] = handle_store_all,
    [LOCAL__REQUEST__CALL_FETCH] = handle_fetch,
    [LOCAL__REQUEST__CALL_FIND_MISSING] = relay_find_missing,
    [LOCAL__REQUEST__CALL_UPLOAD] = relay_upload,
    [LOCAL__REQUEST__CALL_EXECUTE] = relay_execute,
    [LOCAL__REQUEST__CALL_CHECK_REMOTE] = relay_check,
    [LOCAL__REQUEST__CALL_FINISH] = handle_finish,
    [LOCAL__REQUEST__CALL_STATUS] = handle_status,
    [LOCAL__REQUEST__CALL_ZERO_COUNTERS] = handle_zero_counters,
    [LOCAL__REQUEST__CALL_CLEAR] = handle_clear,
};

void caller_handle(struct caller *caller, const Local__Request *request, int passed,
                   struct arena *arena, Local__Reply *reply)
{
    if (request->session)
        apply_session(caller, request->session);
    struct exchange exchange = {
        caller, caller->agent->store, &caller->agent->withdrawals, request, passed, arena, reply};
    struct error err = {ERR_UNSUPPORTED, "the request is not known"};
    size_t call = request->call_case;
    if (call < COUNT(handlers) && handlers[call] && handlers[call](&exchange, &err))
        return;
    reply->error_code = err.code;
    reply->error_message = field_of_text(arena_strdup(arena, err.message));
}
