#include "server/agent/upload_send.h"

#include "common/log.h"
#include "common/text.h"
#include "proto/signed/signed_bucket.h"
#include "server/agent/remote_entries.h"

struct digest upload_destination(const Local__Session *session)
{
    AUTO(buf) name = {0};
    const char *url = session->remote, *host = strstr(url, "://");
    host = host ? host + strlen("://") : url;
    const char *password_end = memrchr(host, '@', strcspn(host, "/"));
    buf_printf(&name, "%.*s%s\n%s", (int)(host - url), url, password_end ? password_end + 1 : host,
               session->instance);
    /* Buckets of one name at two services are two remotes. */
    for (size_t i = 0; i < session->n_variables; i++)
        if (text_starts(session->variables[i], "AWS_ENDPOINT_URL"))
            buf_printf(&name, "\n%s", session->variables[i]);
    struct digest destination = digest_of(buf_bytes(&name));
    destination.size = 0;
    return destination;
}

bool upload_would_be_signed(const struct pooled_remote *remote)
{
    const struct signed_bucket *bucket = remote->remote ? remote_bucket(remote->remote) : NULL;
    return bucket && bucket->keyring.own;
}

Local__Upload *upload_make(struct local_cache *cache, struct pooled_remote *remote,
                           const Local__Publish *compile, struct arena *arena, uint64_t *size)
{
    Local__Upload *upload = message_new(arena, &local__upload__descriptor);
    upload->compile = NEW(arena, Local__Publish);
    *upload->compile = *compile;
    upload->compile->n_keys = 0;
    upload->signs = upload_would_be_signed(remote);
    /* First, so that the entries have outlived every withdrawal up to it. */
    upload->cursor = poller_await(&remote->poller, 0).cursor;
    struct digests files = {0};
    for (size_t i = 0; i < compile->n_keys; i++) {
        Local__Put *put = message_new(arena, &local__put__descriptor);
        put->key = compile->keys[i];
        put->entry = local_cache_get(cache, put->key.data, arena);
        if (!put->entry || put->entry->kind == LOCAL__KIND__KIND_LOCAL || put->entry->fetched)
            continue;
        MESSAGE_ADD(arena, upload, entries, put);
        struct digests blobs = entry_blobs(arena, put->entry);
        EACH (blob, &blobs)
            PUSH(arena, &files, *blob);
    }
    digests_unique(&files);
    *size = 0;
    EACH (file, &files)
        *size += store_size_of(cache->store, file);
    return upload;
}

bool upload_reach(struct upload_route *route, struct pooled_remote *remote, struct wait_limit wait,
                  struct error *err)
{
    struct remote_features features;
    if (!pooled_remote_reach(remote, wait, &route->via, err) ||
        !remote_features(route->via.remote, &wait, &features, err))
        return false;
    route->accepts_results = features.accepts_results;
    /* Without a cursor, a Cubby server would take the writer to know of every decision. */
    return !features.accepts_results || poller_insist(&remote->poller, &wait, &route->cursor, err);
}

static bool has_files(struct store *store, const Local__Entry *entry)
{
    AUTO(arena) arena = {0};
    struct digests files = entry_blobs(&arena, entry);
    EACH (file, &files)
        if (!store_recover(store, file))
            return false;
    return true;
}

static bool send_origin(const struct upload_route *route, const Local__Publish *compile,
                        bool *whole, struct error *err)
{
    for (size_t i = 0; i < compile->n_blobs; i++) {
        struct digest digest;
        *whole &= local_blob_read(compile->blobs[i], &digest, NULL) &&
                  store_recover(route->cache->store, &digest);
    }
    HOLD(route->origin_lock);
    return origin_upload(&route->via, compile, err);
}

struct tally {
    uint64_t sent, withdrawn, evicted;
};

static bool send_entry(const struct upload_route *route, const Local__Upload *upload,
                       const Local__Put *copy, struct tally *tally, struct error *err)
{
    AUTO(arena) arena = {0};
    if (copy->key.len != HASH_SIZE || !local_cache_take_files(route->cache, copy->entry, NULL) ||
        copy->entry->kind == LOCAL__KIND__KIND_LOCAL)
        return FAIL(err, ERR_CORRUPT, "an upload holds an entry that cannot be shared");
    /* The store keeps a tombstone for as long as the entries that it ends, but not for a copy. So a
     * copy claims to know only what was known when it was made. */
    const Local__Entry *entry = local_cache_get(route->cache, copy->key.data, &arena);
    uint64_t cursor = route->cursor;
    if (!entry || entry->kind == LOCAL__KIND__KIND_LOCAL) {
        entry = copy->entry;
        cursor = upload->cursor;
    }
    if (entry->fetched)
        return true;
    if (tombstones_cover(route->cache, entry))
        tally->withdrawn++;
    else if (!has_files(route->cache->store, entry))
        tally->evicted++;
    else if (entry_upload(&route->via, upload->compile, copy->key.data, entry, cursor, err))
        tally->sent++;
    else
        return false;
    return true;
}

static void count(const struct upload_route *route, const char *name, uint64_t amount)
{
    if (amount)
        counters_add_one(route->counters, name, amount);
}

bool upload_send(const struct upload_route *route, const Local__Upload *upload, struct error *err)
{
    bool auditable = true;
    if (upload->compile->origin.len && remote_is_cubby(route->via.remote) &&
        !send_origin(route, upload->compile, &auditable, err))
        return false;
    struct tally tally = {0};
    for (size_t i = 0; i < upload->n_entries; i++)
        if (!send_entry(route, upload, upload->entries[i], &tally, err))
            return false;
    if (tally.evicted)
        LOG_WARN("upload_failed", "cause", "its files have left the local store");
    count(route, "uploads", tally.sent);
    count(route, "uploads_withdrawn", tally.withdrawn);
    count(route, "uploads_failed", tally.evicted > 0);
    count(route, "uploads_without_inputs", !auditable);
    return true;
}
