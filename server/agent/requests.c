#include "server/agent/requests.h"

#include "proto/entry/entry_form.h"
#include "proto/entry/result_id.h"
#include "proto/signed/signed_bucket.h"
#include "proto/wire/frame.h"
#include "proto/wire/release.h"
#include "server/agent/signed_entries.h"

#include <unistd.h>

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
    if (!local_cache_open(&agent->cache, path, err))
        return false;
    counters_load(&agent->counters, agent->cache.store);
    agent_open_builds(agent, dir);
    agent->remotes.cache = &agent->cache;
    agent->remotes.dir = dir;
    agent->idle_ms = DEFAULT_IDLE_MS;
    AUTO_FREE char *uploads = xprintf("%s/" UPLOADS_NAME, dir);
    return upload_queue_open(&agent->uploads, uploads, &agent->cache, &agent->counters, err);
}

void agent_release(struct agent *agent)
{
    upload_queue_release(&agent->uploads);
    remote_pool_release(&agent->remotes);
    build_store_close(agent->builds);
    counters_release(&agent->counters);
    store_close(agent->cache.store);
}

void agent_report_uploads(struct agent *agent, const struct digest *destination,
                          Local__Status *status)
{
    struct backlog_totals own = upload_queue_totals(&agent->uploads, destination);
    uint64_t all = upload_queue_totals(&agent->uploads, NULL).uploads;
    status->uploads_pending = own.uploads;
    status->pending_entries = own.entries;
    status->pending_bytes = own.bytes;
    status->uploads_for_others = destination && all > own.uploads ? all - own.uploads : 0;
}

static int64_t duration_or(uint64_t given_ms, int64_t fallback_ms)
{
    return !given_ms ? fallback_ms : given_ms < INT32_MAX ? (int64_t)given_ms : INT32_MAX;
}

static struct upload_settings settings_of(const struct caller *caller)
{
    return (struct upload_settings){caller->destination, caller->remote, caller->timeout_ms};
}

static void apply_session(struct caller *caller, const Local__Session *session)
{
    struct agent *agent = caller->agent;
    caller_release(caller);

    caller->timeout_ms = session->remote_timeout_ms && session->remote_timeout_ms < INT32_MAX
                             ? (int64_t)session->remote_timeout_ms
                             : DEFAULT_TIMEOUT_MS;
    caller->grace_ms = duration_or(session->fetch_grace_ms, caller->timeout_ms);
    if (*session->remote) {
        caller->remote = remote_pool_take(&agent->remotes, session, caller->timeout_ms);
        caller->destination = upload_destination(session);
        if (!session->read_only)
            upload_queue_offer(&agent->uploads, settings_of(caller));
    }
    caller->trust_keys = *session->trust_keys ? xstrdup(session->trust_keys) : NULL;
    caller->read_only = session->read_only;
    caller->require_worker = session->require_worker;
    if (session->idle_ms) {
        agent->idle_ms = session->idle_ms;
        agent->idle_is_default = session->idle_is_default;
    }
    if (session->max_size)
        local_cache_set_limit(&agent->cache, session->max_size);
}

void request_prepare_stop(struct caller *caller, const Local__Request *request)
{
    struct upload_queue *uploads = &caller->agent->uploads;
    upload_queue_limit_flush(uploads, duration_or(request->stop_timeout_ms, DEFAULT_STOP_MS));
    if (!request->session || !upload_queue_totals(uploads, NULL).uploads)
        return;
    Local__Session session = *request->session;
    session.max_size = 0; /* Stopping evicts nothing. */
    apply_session(caller, &session);
}

void caller_release(struct caller *caller)
{
    if (caller->remote)
        caller->remote->users--;
    caller->remote = NULL;
    free_at(&caller->trust_keys);
}

bool request_check_key(ProtobufCBinaryData key, struct error *err)
{
    return key.len == HASH_SIZE || FAIL(err, ERR_INVALID, "a key must have %d bytes", HASH_SIZE);
}

bool request_check_passed(const struct local_request *request, struct error *err)
{
    return request->passed >= 0 || FAIL(err, ERR_INVALID, "the request needs a descriptor");
}

static void count_failure(const struct local_request *request, const struct error *err)
{
    struct counters *counters = &request->caller->agent->counters;
    if (request->blames_remote && err->code != ERR_NOT_FOUND && err->code != ERR_CANCELLED) {
        counters_set_remote_error(counters, err);
        counters_add_one(counters, "remote_errors", 1);
    }
}

/* Inlines files while their sizes add up to no more than `limit`. Fails if one cannot be read. */
static bool inline_files(struct local_request *request, Local__Entry *entry, uint64_t limit)
{
    for (size_t i = 0; i < entry->n_files; i++) {
        Local__Blob *blob = entry->files[i]->blob;
        struct digest digest;
        struct bytes data;
        if (blob->size > limit)
            continue;
        if (!local_blob_read(blob, &digest, NULL) ||
            !store_read(request->cache->store, &digest, ENCODING_PLAIN, request->arena, &data,
                        NULL))
            return false;
        blob->inlined = true;
        blob->data = field_of(data);
        limit -= blob->size;
    }
    return true;
}

static bool look_up(struct local_request *request)
{
    const Local__Get *get = request->message->get;
    const struct caller *caller = request->caller;
    Local__Entry *entry = local_cache_get(request->cache, get->key.data, request->arena);
    if (entry && entry->n_sources && caller->remote) {
        poller_await(&caller->remote->poller,
                     caller->timeout_ms < CATCH_UP_MS ? caller->timeout_ms : CATCH_UP_MS);
        entry = tombstones_cover(request->cache, entry) ? NULL : entry;
    }
    /* It must make way for one that this caller does accept. */
    if (entry && caller->trust_keys && !entry_is_trusted(entry, caller->trust_keys)) {
        local_cache_remove(request->cache, get->key.data);
        return false;
    }
    uint64_t limit = get->inline_limit < MAX_INLINE ? get->inline_limit : MAX_INLINE;
    if (!entry || !inline_files(request, entry, limit))
        return false;
    entry->envelope = (ProtobufCBinaryData){0};
    request->reply->entry = entry;
    return true;
}

static bool handle_get(struct local_request *request, struct error *err)
{
    const Local__Get *get = request->message->get;
    Local__Reply *reply = request->reply;
    struct pooled_remote *remote = get->shared ? request->caller->remote : NULL;
    if (!request_check_key(get->key, err))
        return false;
    if (!look_up(request) && remote) {
        if (request_fetch_entry(request, err)) {
            reply->from_remote = look_up(request);
        } else if (err->code != ERR_NOT_FOUND) {
            reply->warning = field_of_text(arena_strdup(request->arena, err->message));
            count_failure(request, err);
        }
    }
    reply->wants_replays = remote && poller_await(&remote->poller, 0).wants_replays;
    return true;
}

static void upload(const struct caller *caller, const Local__Publish *compile)
{
    if (caller->remote && !caller->read_only)
        upload_queue_add(&caller->agent->uploads, settings_of(caller), compile);
}

/* Puts the id of an entry that can be shared at the head of its sources. If it will be signed, it
 * also goes when that key is revoked. */
static void add_own_id(const struct local_request *request, const uint8_t *key, Local__Entry *entry)
{
    struct arena *arena = request->arena;
    uint64_t epoch = request->cache->epoch;
    if (entry->kind != LOCAL__KIND__KIND_RESULT && entry->kind != LOCAL__KIND__KIND_POINTER)
        return;
    struct entry_action form = entry_action_of(arena, key);
    struct digest id = result_id(&form.digest, entry_to_result(arena, entry));
    Local__Source **sources = arena_alloc(arena, (entry->n_sources + 1) * sizeof *sources);
    sources[0] = source_new(arena, &id, epoch);
    for (size_t i = 0; i < entry->n_sources; i++)
        sources[i + 1] = entry->sources[i];
    entry->sources = sources;
    entry->n_sources++;
    const struct pooled_remote *remote = request->caller->remote;
    const struct signed_bucket *bucket = remote ? remote_bucket(remote->remote) : NULL;
    if (bucket && bucket->keyring.own)
        MESSAGE_APPEND(arena, entry, sources,
                       source_of_own_key(arena, &bucket->keyring.own->public, epoch));
}

static bool handle_put(struct local_request *request, struct error *err)
{
    Local__Put *put = request->message->put;
    if (!request_check_key(put->key, err) ||
        !local_cache_take_files(request->cache, put->entry, err))
        return false;
    if (put->verify && request_verify(request))
        return true;
    add_own_id(request, put->key.data, put->entry);
    request->reply->sources = put->entry->sources;
    request->reply->n_sources = put->entry->n_sources;
    if (put->incomplete)
        return true;
    if (!local_cache_put(request->cache, put->key.data, put->entry, err))
        return false;
    if (request->caller->remote && put->entry->kind == LOCAL__KIND__KIND_RESULT)
        fetch_budget_note_work(&request->caller->remote->budget, put->entry->cost_ms);
    Local__Publish alone = LOCAL__PUBLISH__INIT;
    alone.keys = &put->key;
    alone.n_keys = 1;
    if (put->entry->kind != LOCAL__KIND__KIND_LOCAL && !put->deferred)
        upload(request->caller, &alone);
    return true;
}

static bool handle_publish(struct local_request *request, struct error *err)
{
    const Local__Publish *compile = request->message->publish;
    for (size_t i = 0; i < compile->n_keys; i++)
        if (!request_check_key(compile->keys[i], err))
            return false;
    upload(request->caller, compile);
    return true;
}

static bool handle_store(struct local_request *request, struct error *err)
{
    struct digest digest;
    return local_blob_read(request->message->store, &digest, err) &&
           request_check_passed(request, err) &&
           store_add_fd(request->cache->store, &digest, request->passed, err);
}

static bool handle_store_all(struct local_request *request, struct error *err)
{
    const Local__Blobs *all = request->message->store_all;
    for (size_t i = 0; i < all->n_blobs; i++) {
        struct digest digest;
        if (!local_blob_read(all->blobs[i], &digest, err) ||
            !store_add(request->cache->store, &digest, ENCODING_PLAIN,
                       field_bytes(all->blobs[i]->data), err))
            return false;
    }
    return true;
}

static bool handle_fetch(struct local_request *request, struct error *err)
{
    struct digest digest;
    return local_blob_read(request->message->fetch, &digest, err) &&
           request_check_passed(request, err) &&
           store_read_to_fd(request->cache->store, &digest, request->passed, err);
}

static bool handle_finish(struct local_request *request, struct error *err)
{
    const Local__Finish *finish = request->message->finish;
    counters_add(&request->caller->agent->counters, finish->add, finish->n_add);
    if (request->caller->remote)
        poller_add_usage(&request->caller->remote->poller, finish);
    request_record_call(request);
    for (size_t i = 0; i < finish->n_local_entries; i++) {
        const Local__Put *local = finish->local_entries[i];
        if (!request_check_key(local->key, err) ||
            !local_cache_put(request->cache, local->key.data, local->entry, err))
            return false;
    }
    return true;
}

static bool handle_status(struct local_request *request, struct error *err)
{
    (void)err;
    store_sync(request->cache->store);
    struct store_usage usage = store_usage(request->cache->store);
    Local__Status *status = message_new(request->arena, &local__status__descriptor);
    status->version = (char *)release_own().version;
    status->pid = (uint32_t)getpid();
    status->size = usage.size;
    status->max_size = usage.max_size;
    status->entries = usage.entries;
    struct agent *agent = request->caller->agent;
    agent_report_uploads(agent, request->caller->remote ? &request->caller->destination : NULL,
                         status);
    counters_report(&agent->counters, request->arena, status);
    request->reply->status = status;
    return true;
}

static bool handle_zero_counters(struct local_request *request, struct error *err)
{
    (void)err;
    counters_zero(&request->caller->agent->counters);
    agent_end_builds(request->caller->agent);
    store_forget_uses(request->cache->store);
    return true;
}

static bool handle_clear(struct local_request *request, struct error *err)
{
    (void)err;
    upload_queue_clear(&request->caller->agent->uploads);
    store_clear(request->cache->store);
    return true;
}

static bool handle_session(struct local_request *request, struct error *err)
{
    return (request->message->session && !request->message->base.n_unknown_fields) ||
           FAIL(err, ERR_UNSUPPORTED, "the request is not known");
}

static bool (*const handlers[])(struct local_request *, struct error *) = {
    [LOCAL__REQUEST__CALL__NOT_SET] = handle_session,
    [LOCAL__REQUEST__CALL_GET] = handle_get,
    [LOCAL__REQUEST__CALL_PUT] = handle_put,
    [LOCAL__REQUEST__CALL_PUBLISH] = handle_publish,
    [LOCAL__REQUEST__CALL_DOUBT] = request_doubt,
    [LOCAL__REQUEST__CALL_STORE] = handle_store,
    [LOCAL__REQUEST__CALL_STORE_ALL] = handle_store_all,
    [LOCAL__REQUEST__CALL_FETCH] = handle_fetch,
    [LOCAL__REQUEST__CALL_FIND_MISSING] = request_find_missing,
    [LOCAL__REQUEST__CALL_UPLOAD] = request_upload,
    [LOCAL__REQUEST__CALL_EXECUTE] = request_execute,
    [LOCAL__REQUEST__CALL_CHECK_REMOTE] = request_check_remote,
    [LOCAL__REQUEST__CALL_FINISH] = handle_finish,
    [LOCAL__REQUEST__CALL_STATUS] = handle_status,
    [LOCAL__REQUEST__CALL_ZERO_COUNTERS] = handle_zero_counters,
    [LOCAL__REQUEST__CALL_CLEAR] = handle_clear,
    [LOCAL__REQUEST__CALL_EXPORT_PACK] = request_export,
    [LOCAL__REQUEST__CALL_IMPORT_PACK] = request_import,
    [LOCAL__REQUEST__CALL_LIST_BUILDS] = request_list_builds,
    [LOCAL__REQUEST__CALL_GET_BUILD] = request_get_build,
};

void request_handle(struct local_request *request)
{
    if (request->message->session)
        apply_session(request->caller, request->message->session);
    struct error err = {ERR_UNSUPPORTED, .message = "the request is not known"};
    size_t call = request->message->call_case;
    if (call < COUNT(handlers) && handlers[call] && handlers[call](request, &err))
        return;
    count_failure(request, &err);
    request->reply->error_code = err.code;
    request->reply->error_message = field_of_text(arena_strdup(request->arena, err.message));
}
