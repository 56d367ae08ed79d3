#include "proto/signed/signed_bucket.h"

#include "common/text.h"
#include "common/tokens.h"
#include "proto/signed/arrival.h"

#include <stdlib.h>

/* A password in the URL may change while the bucket stays the same. */
static const char *kept_dir(struct signed_bucket *bucket, const struct remote_config *config)
{
    const char *place = strstr(config->url, "://") + strlen("://");
    const char *user_end = memrchr(place, '@', strcspn(place, "/"));
    AUTO_FREE char *name =
        xprintf("%s %s", bucket->namespace_name, user_end ? user_end + 1 : place);
    return arena_printf(&bucket->arena, "%s/decisions/%s", config->state_dir,
                        digest_hex_of(bytes_of(name)).text);
}

struct signed_bucket *signed_bucket_open(const struct bucket_kind *kind,
                                         const struct remote_config *config, struct error *err)
{
    struct signed_bucket *bucket = xcalloc(1, sizeof *bucket);
    bucket->kind = kind;
    bucket->read_only = config->read_only;
    bucket->namespace_name = config->instance && *config->instance
                                 ? arena_strdup(&bucket->arena, config->instance)
                                 : DEFAULT_NAMESPACE;
    bucket->decisions.dir = config->state_dir ? kept_dir(bucket, config) : NULL;
    if (keyring_read(&bucket->arena, config->sign_key, config->trust_keys, &bucket->keyring, err) &&
        (bucket->state = kind->open(config, err)))
        return bucket;
    signed_bucket_close(bucket);
    return NULL;
}

void signed_bucket_close(struct signed_bucket *bucket)
{
    touch_queue_release(&bucket->touches);
    if (bucket->state)
        bucket->kind->close(bucket->state);
    decision_files_release(&bucket->decisions);
    existence_cache_clear(&bucket->damaged);
    arena_release(&bucket->arena);
    free(bucket);
}

bool signed_bucket_writes(struct signed_bucket *bucket, const struct wait_limit *wait, bool *writes,
                          struct error *err)
{
    *writes = false;
    return bucket->read_only ||
           bucket->kind->writes(&(struct bucket_op){bucket->state, wait, err}, writes);
}

bool signed_bucket_try_writing(struct signed_bucket *bucket, const struct wait_limit *wait,
                               struct error *err)
{
    AUTO(object) object = {0};
    struct bucket_op op = {bucket->state, wait, err};
    struct object_put put = {"probe", .data = bytes_of("cubby-probe 1\n")};
    if (!bucket->kind->put(&op, &put))
        return false;
    bool got =
        bucket->kind->get(&op, &(struct object_get){put.name, .max_size = put.data.size}, &object);
    if (got ? bytes_equal(buf_bytes(&object.data), put.data) : err->code == ERR_UNAVAILABLE)
        return got;
    return FAIL(err, ERR_CORRUPT, "it takes an upload, but does not give it back");
}

bool signed_bucket_check_key(struct signed_bucket *bucket, struct error *err)
{
    const struct private_key *own = bucket->keyring.own;
    struct public_key key = own ? own->public : (struct public_key){.name = UNSIGNED};
    HOLD(&bucket->decisions.lock);
    return !decisions_revoke_key(&bucket->decisions.set, &key) ||
           FAIL(err, ERR_DENIED, "the writer '%s' has been revoked; sign_key needs a new key",
                key.name);
}

const char *entry_object_name(struct arena *arena, const struct digest *action)
{
    return arena_printf(arena, "entries/%s", digest_hex(action).text);
}

enum result_state signed_bucket_state(struct signed_bucket *bucket,
                                      const struct standing_query *query)
{
    HOLD(&bucket->decisions.lock);
    return decisions_state(&bucket->decisions.set, query);
}

bool signed_bucket_has_decided(struct signed_bucket *bucket, const uint8_t *id)
{
    HOLD(&bucket->decisions.lock);
    return table_get(&bucket->decisions.set.by_id, (struct bytes){(const char *)id, HASH_SIZE});
}

bool signed_bucket_judge(struct signed_bucket *bucket, const struct signed_entry *entry,
                         const struct digest *action, struct error *err)
{
    AUTO(arena) arena = {0};
    if (memcmp(entry->action.hash, action->hash, HASH_SIZE) != 0)
        return FAIL(err, ERR_DENIED, "it was made for another key");
    if (!signed_entry_check(entry, &bucket->keyring, bucket->namespace_name, err))
        return false;
    struct standing_query query = standing_query_of(&arena, entry);
    enum result_state state = signed_bucket_state(bucket, &query);
    return state == STATE_SERVED || FAIL(err, ERR_NOT_FOUND, "it is %s", result_state_name(state));
}

bool signed_bucket_get(struct signed_bucket *bucket, const struct wait_limit *wait,
                       const struct digest *action, const struct blob_sink *sink,
                       struct arena *arena, struct signed_entry *entry, struct error *err)
{
    AUTO(object) object = {0};
    struct object_get get = {.name = entry_object_name(arena, action),
                             .max_size = SIGNED_ENTRY_MAX_SIZE};
    struct arrival arrival = {wait, .keyring = &bucket->keyring};
    struct wait_limit watching = arrival_wait(&arrival);
    if (!signed_bucket_need_decisions(bucket, wait, err) ||
        !bucket->kind->get(&(struct bucket_op){bucket->state, &watching, err}, &get, &object))
        return false;
    if (!signed_entry_open(arena, buf_bytes(&object.data), &bucket->keyring, entry, err) ||
        !signed_bucket_judge(bucket, entry, action, err))
        return FAIL_IN(err, "an entry was refused");
    if (!signed_entry_deliver(entry, sink, err)) {
        struct digest name = digest_of(entry->envelope);
        if (err->code == ERR_CORRUPT)
            existence_cache_add(&bucket->damaged, &name);
        return FAIL_IN(err, "an entry was refused");
    }
    touch_queue_add(bucket, wait, entry, &object);
    entry->envelope = arena_bytes(arena, entry->envelope);
    entry->stored = (struct bytes){0};
    return true;
}

bool signed_bucket_get_blob(struct signed_bucket *bucket, const struct wait_limit *wait,
                            const struct digest *blob, const struct blob_sink *sink,
                            struct error *err)
{
    if (bucket->kind->get_blob(&(struct bucket_op){bucket->state, wait, err}, blob, sink))
        return true;
    if (err->code == ERR_CORRUPT || err->code == ERR_LIMIT)
        existence_cache_add(&bucket->damaged, blob);
    return false;
}
