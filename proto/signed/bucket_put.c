/* Writes an entry to a bucket, heals the one that is there, or keeps one of them as evidence. */
#include "proto/signed/signed_bucket.h"

#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "proto/entry/result_id.h"
#include "proto/signed/arrival.h"

enum {
    MAX_TRIES = 3
};

struct writing {
    struct signed_bucket *bucket;
    struct bucket_op op;
    struct arena *arena;
    const struct blob_source *source;
    struct bytes file;
    struct signed_entry entry;
    struct digest held_id; /* Of the entry that is there, if its statement has sufficed. */
};

static bool is_same_write(const struct signed_entry *left, const struct signed_entry *right)
{
    return digest_equal(&left->id, &right->id) && text_equal(left->signer.text, right->signer.text);
}

const char *evidence_slot_name(struct arena *arena, const struct digest *action, unsigned slot)
{
    const char *text = arena_printf(arena, "%s %u", digest_hex(action).text, slot);
    return arena_printf(arena, "evidence/%s", digest_hex_of(bytes_of(text)).text);
}

/* The first that is free, or holds this very write; the last if none does. */
static const char *choose_slot(struct signed_bucket *bucket, const struct bucket_op *op,
                               const struct signed_entry *entry, struct arena *arena)
{
    for (unsigned slot = 1;; slot++) {
        AUTO(object) object = {0};
        struct signed_entry held;
        struct object_get get = {.name = evidence_slot_name(arena, &entry->action, slot),
                                 .max_size = SIGNED_ENTRY_MAX_SIZE};
        if (slot == EVIDENCE_SLOTS || !bucket->kind->get(op, &get, &object) ||
            !signed_entry_open(arena, buf_bytes(&object.data), NULL, &held, NULL) ||
            is_same_write(&held, entry))
            return get.name;
    }
}

bool evidence_put(struct signed_bucket *bucket, const struct wait_limit *wait,
                  const struct signed_entry *entry, struct bytes file, struct error *err)
{
    AUTO(arena) arena = {0};
    struct bucket_op op = {bucket->state, wait, err};
    const char *write =
        arena_printf(&arena, "%s %s", digest_hex(&entry->id).text, entry->signer.text);
    struct object_put put = {.data = file};
    put.name = bucket->kind->list
                   ? arena_printf(&arena, "evidence/%s", digest_hex_of(bytes_of(write)).text)
                   : choose_slot(bucket, &op, entry, &arena);
    return bucket->kind->put(&op, &put);
}

bool signed_bucket_may_share(struct signed_bucket *bucket, const struct outgoing_entry *entry,
                             Cubby__Statement *statement, struct arena *arena)
{
    const struct decisions *set = &bucket->decisions.set;
    struct standing_query query = {0};
    struct digest id = result_id(&entry->action, entry->result);
    struct public_key key;
    PUSH(arena, &query.ids, id);
    for (size_t i = 0; entry->claims && i < entry->claims->n_parents; i++)
        if (digest_parse(&id, bytes_of(entry->claims->parents[i]), 0, NULL))
            PUSH(arena, &query.ids, id);
    EACH (text, &entry->built_on)
        if (public_key_read(arena, *text, &key, NULL))
            PUSH(arena, &query.signers, key);

    HOLD(&bucket->decisions.lock);
    struct known_decisions revocations = {0};
    EACH (each, &query.ids)
        decisions_on(set, each, VERB_REVOKE, arena, &revocations);
    EACH (revocation, &revocations)
        if (entry->claims && (*revocation)->position <= entry->claims->cursor)
            MESSAGE_ADD(arena, statement, made_after, field_of(BYTES_IN((*revocation)->hash.hash)));
    query.made_after = statement->made_after;
    query.made_after_count = statement->n_made_after;
    return decisions_state(set, &query) == STATE_SERVED;
}

/* One that is there already is touched, so that it does not expire before the new entry. */
static bool put_blobs_apart(const struct writing *writing)
{
    struct signed_bucket *bucket = writing->bucket;
    EACH (blob, &writing->entry.apart)
        if ((existence_cache_has(&bucket->damaged, blob) ||
             !bucket->kind->find_blob(&writing->op, blob, true)) &&
            !bucket->kind->put_blob(&writing->op, blob, writing->source))
            return false;
    return true;
}

static bool may_stay(const struct writing *writing, const struct signed_entry *held)
{
    struct digest name = digest_of(held->envelope);
    return signed_bucket_judge(writing->bucket, held, &writing->entry.action, NULL) &&
           entry_kind_of(held->result) != LOCAL__KIND__KIND_NOTE &&
           !existence_cache_has(&writing->bucket->damaged, &name);
}

/* On a slow link, its files would hold up the look-ups. If they are damaged, the next look-up that
 * gets them will notice. */
static bool stays_unread(void *context, const struct signed_entry *held)
{
    struct writing *writing = context;
    writing->held_id = held->id;
    return !held->apart.count && may_stay(writing, held);
}

/* In doubt, as when the bucket does not answer, it is. */
static bool is_whole(const struct writing *writing, const struct signed_entry *held)
{
    struct signed_bucket *bucket = writing->bucket;
    if (!signed_entry_check_stored(held, NULL))
        return false;
    EACH (blob, &held->apart)
        if (!digests_have(&writing->entry.apart, blob) &&
            (existence_cache_has(&bucket->damaged, blob) ||
             (!bucket->kind->find_blob(&writing->op, blob, false) &&
              writing->op.err->code == ERR_NOT_FOUND)))
            return false;
    return true;
}

/* Honest pointers differ, and notes replace each other. */
static bool is_result(const struct signed_entry *entry)
{
    return entry_kind_of(entry->result) <= LOCAL__KIND__KIND_RESULT;
}

static bool keep_loser(const struct writing *writing, const struct digest *winner_id,
                       const struct signed_entry *loser, struct bytes file)
{
    return digest_equal(winner_id, &loser->id) || !is_result(loser) ||
           evidence_put(writing->bucket, writing->op.wait, loser, file, writing->op.err);
}

/* Keeps the loser as evidence, and says whether the new entry takes the place. One that this writer
 * would not accept itself displaces nothing that is readable. */
static bool contest(const struct writing *writing, struct bytes file, bool *wins)
{
    struct signed_bucket *bucket = writing->bucket;
    const struct signed_entry *own = &writing->entry;
    struct signed_entry held;
    struct error cause = {0};
    if (!signed_entry_open(writing->arena, file, NULL, &held, &cause)) {
        *wins = cause.code != ERR_UNSUPPORTED;
        return true;
    }
    bool stands = may_stay(writing, &held) && is_whole(writing, &held);
    *wins = !stands && signed_bucket_judge(bucket, own, &own->action, NULL);
    return *wins ? keep_loser(writing, &own->id, &held, file)
                 : keep_loser(writing, &held.id, own, writing->file);
}

/* It looks before it writes, because not every bucket checks conditions. */
static bool place(struct writing *writing)
{
    const struct bucket_kind *kind = writing->bucket->kind;
    AUTO(object) held = {0};
    struct object_put put = {.name = entry_object_name(writing->arena, &writing->entry.action),
                             .data = writing->file,
                             .blobs = &writing->entry.apart};
    struct object_get get = {.name = put.name, .max_size = SIGNED_ENTRY_MAX_SIZE};
    bool wins = true;
    struct arrival arrival = {writing->op.wait, .suffices = stays_unread, .context = writing};
    struct wait_limit watching = arrival_wait(&arrival);
    if (kind->get(&(struct bucket_op){writing->op.state, &watching, writing->op.err}, &get,
                  &held)) {
        put.if_version = held.version;
        return contest(writing, buf_bytes(&held.data), &wins) &&
               (!wins || kind->put(&writing->op, &put));
    }
    if (arrival.sufficed)
        return keep_loser(writing, &writing->held_id, &writing->entry, writing->file);
    enum error_code code = writing->op.err->code;
    put.if_absent = code == ERR_NOT_FOUND;
    return (put.if_absent || code == ERR_LIMIT || code == ERR_CORRUPT) &&
           kind->put(&writing->op, &put);
}

bool signed_bucket_put(struct signed_bucket *bucket, const struct wait_limit *wait,
                       const struct outgoing_entry *entry, const struct blob_source *source,
                       struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(buf) file = {0};
    struct writing writing = {bucket, {bucket->state, wait, err}, &arena, .source = source};
    if (!signed_bucket_need_decisions(bucket, wait, err) || !signed_bucket_check_key(bucket, err))
        return false;
    Cubby__Statement *statement = signed_entry_start(&arena, entry, bucket->namespace_name);
    if (!signed_bucket_may_share(bucket, entry, statement, &arena))
        return true;
    if (!signed_entry_pack(&arena, statement, &entry->blobs, source, bucket->keyring.own, &file,
                           err))
        return false;
    writing.file = buf_bytes(&file);
    if (!signed_entry_open(&arena, writing.file, NULL, &writing.entry, err) ||
        !put_blobs_apart(&writing))
        return false;
    for (int tries = 1; !place(&writing); tries++)
        if (err->code != ERR_CONFLICT || tries == MAX_TRIES)
            return false;
    return true;
}
