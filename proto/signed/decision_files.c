/* The bucket's file of decisions, and the copies that a reader keeps of those that it has seen. The
 * copies are checked again by whoever reads them, since trust_keys may have changed.
 *
 * An admin writes one signed list. If it lacks decisions that a writer has seen, that writer puts
 * the lists that have them behind it. */
#include "proto/signed/signed_bucket.h"

#include "common/clock.h"
#include "common/file.h"
#include "common/log.h"
#include "common/path.h"
#include "common/text.h"

#include <unistd.h>

#define OBJECT_NAME "decisions"

enum {
    MAX_FILE_SIZE = ENVELOPE_MAX_CONTENT,
    MAX_COPIES = 64, /* There are several only while none has all the others' decisions. */
    FRESH_MS = 60 * 1000,
    MAX_TRIES = 5,
};

/* The bucket's file, as one reading found it. */
struct reading {
    struct object object;
    bool exists, unchanged;
    size_t count;         /* Of its decisions, if it is accepted. */
    struct bytes first;   /* Its first list, likewise. */
    struct error refusal; /* Why it is not. */
};

static void reading_release(struct reading *reading)
{
    object_release(&reading->object);
}

/* Fails with ERR_DENIED only for a sound file of an admin whom the keyring does not accept. */
static bool open_list(const struct signed_bucket *bucket, struct bytes file, struct arena *arena,
                      struct envelope *envelope, struct error *err)
{
    if (!envelope_open(arena, &decision_list_type, file, NULL, envelope, err))
        return false;
    const Cubby__DecisionList *list = envelope->content;
    const struct private_key *own = bucket->keyring.own;
    if (!envelope->signer.admin)
        return FAIL(err, ERR_CORRUPT, "it is not signed by an admin's key");
    if (!text_equal(list->namespace_name, bucket->namespace_name))
        return FAIL(err, ERR_CORRUPT, "it is another namespace's");
    return keyring_accepts(&bucket->keyring, envelope->signer.text) ||
           (own && text_equal(own->public.text, envelope->signer.text)) ||
           FAIL(err, ERR_DENIED, "it is signed by an admin's key that is not in trust_keys: %s",
                envelope->signer.text);
}

static void keep_copy(struct decision_files *files, const char *name, struct bytes file)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    const char *path = path_join(&arena, files->dir, name);
    if (!file_exists(path) &&
        !(dir_make(files->dir, 0700, &err) && file_write_synced(path, file, 0600, &err)))
        LOG_WARN("decisions_not_kept", "cause", err.message);
}

static void drop_other_copies(struct decision_files *files, const char *name)
{
    AUTO(arena) arena = {0};
    if (files->dir && file_exists(path_join(&arena, files->dir, name)))
        EACH (other, &files->merged)
            if (!text_equal(*other, name))
                unlink(path_join(&arena, files->dir, *other));
    files->merged.items[0] = arena_strdup(&files->set.arena, name);
    files->merged.count = 1;
}

/* Adds the list that starts `rest` to the set, and its decisions to `found`. Steps past it. Needs
 * the lock. */
static bool merge_list(struct signed_bucket *bucket, struct bytes *rest, struct table *found,
                       struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(table) listed = {0};
    struct decision_files *files = &bucket->decisions;
    struct envelope envelope;
    struct bytes file = *rest;
    uint64_t size = envelope_size(&decision_list_type, file);
    *rest = size && size < file.size ? (struct bytes){file.data + size, file.size - size}
                                     : (struct bytes){0};
    if (!open_list(bucket, file, &arena, &envelope, err))
        return false;
    const struct private_key *own = bucket->keyring.own;
    struct digest_hex name = digest_hex_of(envelope.bytes);
    size_t before = files->set.all.count;
    bool is_new = !strings_have(&files->merged, name.text);
    if (is_new && files->merged.count == MAX_COPIES)
        return FAIL(err, ERR_LIMIT, "%d files that contradict each other have come before it",
                    MAX_COPIES);
    if (is_new)
        decisions_add(&files->set, envelope.content, &envelope.signer);
    decisions_find(&files->set, envelope.content, found);
    if (!is_new)
        return true;

    if (!bucket->keyring.trusted.count && own &&
        !text_equal(own->public.text, envelope.signer.text))
        files->stranger = arena_strdup(&files->set.arena, envelope.signer.text);
    decisions_find(&files->set, envelope.content, &listed);
    bool has_all = listed.count == files->set.all.count;
    if (files->set.all.count > before)
        free_at(&files->version);
    else if (!has_all || files->merged.count == 1)
        return true;
    strings_push(&files->set.arena, &files->merged, arena_strdup(&files->set.arena, name.text));
    if (files->dir)
        keep_copy(files, name.text, envelope.bytes);
    if (has_all) {
        buf_clear(&files->whole);
        drop_other_copies(files, name.text);
    }
    buf_add(&files->whole, envelope.bytes.data, envelope.bytes.size);
    return true;
}

/* Adds a file's decisions to the set, and gives their number. Only its first list must be accepted:
 * a writer with other trust_keys may have added the rest. Needs the lock. */
static bool merge(struct signed_bucket *bucket, struct bytes file, size_t *count, struct error *err)
{
    AUTO(table) found = {0};
    if (!merge_list(bucket, &file, &found, err))
        return false;
    for (size_t i = 0; i < MAX_COPIES && file.size; i++)
        (void)!merge_list(bucket, &file, &found, NULL);
    *count = found.count;
    return true;
}

/* Another reader of this folder may have added one: cubbyctl, or a caller with other settings. That
 * one has withdrawn its results from the local store, once and for all, so nobody may fetch them
 * afterwards. Needs the lock. */
static void merge_copies(struct signed_bucket *bucket)
{
    AUTO(arena) arena = {0};
    struct decision_files *files = &bucket->decisions;
    struct strings names = {0};
    if (!files->dir || !dir_list(&arena, files->dir, &names, NULL))
        return;
    EACH (name, &names) {
        AUTO(buf) file = {0};
        if (!strings_have(&files->merged, *name) &&
            file_read(path_join(&arena, files->dir, *name), &file, NULL))
            (void)!merge(bucket, buf_bytes(&file), &(size_t){0}, NULL);
    }
}

static char *start_reading(struct signed_bucket *bucket)
{
    HOLD(&bucket->decisions.lock);
    merge_copies(bucket);
    return bucket->decisions.version ? xstrdup(bucket->decisions.version) : NULL;
}

/* Fails only if the bucket does. */
static bool read_file(struct signed_bucket *bucket, const struct wait_limit *wait,
                      struct reading *reading, struct error *err)
{
    struct decision_files *files = &bucket->decisions;
    AUTO_FREE char *known = start_reading(bucket);
    struct object_get get = {OBJECT_NAME, MAX_FILE_SIZE, .unless = known};
    if (!bucket->kind->get(&(struct bucket_op){bucket->state, wait, err}, &get, &reading->object)) {
        if (err->code != ERR_NOT_FOUND && err->code != ERR_LIMIT && err->code != ERR_CORRUPT)
            return false;
        if ((reading->exists = err->code != ERR_NOT_FOUND))
            error_set(&reading->refusal, ERR_CORRUPT, "%s", err->message);
        return true;
    }
    const char *version = reading->object.version;
    reading->exists = true;
    reading->unchanged = known && text_equal(known, version) && !reading->object.data.size;
    HOLD(&files->lock);
    if (reading->unchanged)
        return true;
    free_at(&files->version);
    struct bytes file = buf_bytes(&reading->object.data);
    if (!merge(bucket, file, &reading->count, &reading->refusal))
        return true;
    reading->first = (struct bytes){file.data, envelope_size(&decision_list_type, file)};
    if (reading->count >= files->set.all.count && version)
        files->version = xstrdup(version);
    return true;
}

static bool put_file(struct signed_bucket *bucket, const struct wait_limit *wait,
                     const struct reading *before, struct bytes file, struct error *err)
{
    struct object_put put = {OBJECT_NAME, file, !before->exists, before->object.version, NULL};
    return bucket->kind->put(&(struct bucket_op){bucket->state, wait, err}, &put);
}

/* Any writer can do this, since the admin's signature is in the file. Says whether the file has
 * been replaced, by this writer or by one that was quicker. */
static bool restore(struct signed_bucket *bucket, const struct wait_limit *wait,
                    const struct reading *reading)
{
    AUTO(buf) file = {0};
    struct decision_files *files = &bucket->decisions;
    struct error err = {0};
    pthread_mutex_lock(&files->lock);
    if (!reading->unchanged && reading->count < files->set.all.count) {
        if (files->merged.count > 1)
            buf_add(&file, reading->first.data, reading->first.size);
        buf_add(&file, files->whole.data, files->whole.size);
    }
    pthread_mutex_unlock(&files->lock);
    bool writes = false, old = bucket->kind->touch && reading->object.modified_ms &&
                               clock_wall_ms() - reading->object.modified_ms > TOUCH_AFTER_MS;
    if (!(file.size || old) || bucket->touches.refused ||
        !signed_bucket_writes(bucket, wait, &writes, &err) || !writes)
        return false;
    if (file.size ? put_file(bucket, wait, reading, buf_bytes(&file), &err)
                  : bucket->kind->touch(&(struct bucket_op){bucket->state, wait, &err}, OBJECT_NAME,
                                        reading->object.version))
        return file.size != 0;
    bucket->touches.refused = err.code == ERR_DENIED;
    return err.code == ERR_CONFLICT;
}

static void set_read_time(struct decision_files *files, int64_t time_ms)
{
    HOLD(&files->lock);
    files->read_ms = time_ms;
}

/* A file that is no admin's counts as none: whoever wrote it could as well have deleted it. */
bool signed_bucket_read_decisions(struct signed_bucket *bucket, const struct wait_limit *wait,
                                  struct error *err)
{
    AUTO(reading) reading = {0};
    int64_t started_ms = clock_steady_ms();
    if (!read_file(bucket, wait, &reading, err))
        return false;
    bool understood = !reading.refusal.code || reading.refusal.code == ERR_CORRUPT;
    set_read_time(&bucket->decisions, understood ? started_ms : 0);
    if (!understood) {
        error_set(err, ERR_DENIED, "its file of decisions cannot be followed: %s",
                  reading.refusal.message);
        err->detail = DECISIONS_NOT_FOLLOWED;
        return false;
    }
    bool restored = restore(bucket, wait, &reading);
    HOLD(&bucket->decisions.lock);
    bucket->decisions.damage = restored ? (struct error){0} : reading.refusal;
    return true;
}

bool signed_bucket_check_decisions(struct signed_bucket *bucket, struct error *err)
{
    const struct error *damage = &bucket->decisions.damage;
    HOLD(&bucket->decisions.lock);
    return !damage->code || FAIL(err, damage->code, "the bucket's file of decisions is ignored: %s",
                                 damage->message);
}

bool signed_bucket_need_decisions(struct signed_bucket *bucket, const struct wait_limit *wait,
                                  struct error *err)
{
    pthread_mutex_lock(&bucket->decisions.lock);
    merge_copies(bucket);
    int64_t read_ms = bucket->decisions.read_ms;
    pthread_mutex_unlock(&bucket->decisions.lock);
    return (read_ms && clock_steady_ms() - read_ms < FRESH_MS) ||
           signed_bucket_read_decisions(bucket, wait, err);
}

bool signed_bucket_quarantines(struct signed_bucket *bucket, const struct digest *id)
{
    AUTO(arena) arena = {0};
    struct known_decisions found = {0};
    HOLD(&bucket->decisions.lock);
    if (!bucket->decisions.read_ms)
        merge_copies(bucket);
    decisions_on(&bucket->decisions.set, id, VERB_QUARANTINE, &arena, &found);
    return found.count;
}

Cubby__SyncResponse *signed_bucket_withdrawn(struct signed_bucket *bucket,
                                             const Cubby__SyncRequest *request, struct arena *arena)
{
    HOLD(&bucket->decisions.lock);
    return decisions_since(arena, &bucket->decisions.set, request);
}

/* The set so far, and `decision` unless that is NULL. */
static bool pack_list(struct signed_bucket *bucket, Cubby__BucketDecision *decision,
                      struct buf *file, struct error *err)
{
    AUTO(arena) arena = {0};
    struct decision_files *files = &bucket->decisions;
    HOLD(&files->lock);
    /* Signing its decisions would make every reader follow them. */
    if (files->stranger)
        return FAIL(
            err, ERR_DENIED,
            "another admin's key has signed the decisions so far. Set trust_keys, with that "
            "key if you know it: %s",
            files->stranger);
    Cubby__DecisionList *list = decisions_list(&arena, &files->set);
    list->namespace_name = (char *)bucket->namespace_name;
    list->number++;
    if (decision) {
        decision->number = list->number;
        MESSAGE_ADD(&arena, list, decisions, field_of(message_bytes(&arena, &decision->base)));
    }
    return envelope_pack(&decision_list_type, &list->base, bucket->keyring.own, file, err);
}

static bool set_aside(struct signed_bucket *bucket, const struct wait_limit *wait,
                      const struct reading *reading, struct error *warning, struct error *err)
{
    if (reading->refusal.code == ERR_UNSUPPORTED)
        return FAIL(
            err, ERR_UNSUPPORTED,
            "the file of decisions: %s. Use that release, or delete the file if no admin wrote it",
            reading->refusal.message);
    struct bytes file = buf_bytes(&reading->object.data);
    AUTO_FREE char *name = xprintf("evidence/%s", digest_hex_of(file).text);
    error_set(
        warning, reading->refusal.code,
        "the bucket's file of decisions is set aside as %s, and its decisions are dropped: %s",
        name, reading->refusal.message);
    return bucket->kind->put(&(struct bucket_op){bucket->state, wait, err},
                             &(struct object_put){.name = name, .data = file});
}

static bool has_all(struct decision_files *files, const struct reading *reading)
{
    HOLD(&files->lock);
    return reading->unchanged || (!reading->refusal.code && reading->count >= files->set.all.count);
}

/* It reads its own write back, because not every bucket checks conditions. */
bool signed_bucket_decide(struct signed_bucket *bucket, const struct wait_limit *wait,
                          Cubby__BucketDecision *decision, struct error *warning, struct error *err)
{
    decision->time_ms = clock_wall_ms();
    decision->actor = (char *)bucket->keyring.own->public.name;
    for (int tries = 0; tries < MAX_TRIES; tries++) {
        AUTO(reading) reading = {0};
        AUTO(buf) file = {0};
        if (!read_file(bucket, wait, &reading, err))
            return false;
        if (!decision && has_all(&bucket->decisions, &reading))
            return true;
        if (!pack_list(bucket, decision, &file, err) ||
            (reading.refusal.code && !set_aside(bucket, wait, &reading, warning, err)))
            return false;
        if (!put_file(bucket, wait, &reading, buf_bytes(&file), err)) {
            if (err->code != ERR_CONFLICT)
                return false;
            continue;
        }
        decision = NULL;
        HOLD(&bucket->decisions.lock);
        if (!merge(bucket, buf_bytes(&file), &(size_t){0}, err))
            return false;
    }
    return FAIL(err, ERR_CONFLICT, "someone else keeps writing the file of decisions; try again");
}

void decision_files_release(struct decision_files *files)
{
    decisions_release(&files->set);
    buf_release(&files->whole);
    free_at(&files->version);
}
