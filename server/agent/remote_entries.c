#include "server/agent/remote_entries.h"

#include "proto/entry/entry_form.h"
#include "proto/entry/result_id.h"
#include "server/agent/signed_entries.h"
#include "server/agent/upload_batch.h"

enum {
    MAX_BODY = 32 << 20,
    LARGEST_INLINED = 512, /* A larger body does better as a patch. */
    MAX_PATCHED = 8 << 20, /* Of the blobs of one replay. */
};

/* Tells the wait what the result is worth, and how much of it is still to come. */
static bool announce(const struct transfer *via, const Reapi__ActionResult *result,
                     const Local__Entry *entry, struct error *err)
{
    uint64_t size = 0;
    struct digest file;
    for (size_t i = 0; i < result->n_output_files; i++)
        if (!result->output_files[i]->contents.len &&
            reapi_digest_read(result->output_files[i]->digest, &file, NULL) &&
            !store_has(via->store, &file))
            size += file.size;
    if (entry->kind == LOCAL__KIND__KIND_RESULT)
        wait_expect(&via->wait, entry->cost_ms, size);
    return !size || !wait_is_cancelled(&via->wait) ||
           FAIL(err, ERR_CANCELLED, "the download was cancelled");
}

bool entry_fetch(const struct transfer *via, struct local_cache *cache, const uint8_t *key,
                 struct error *err)
{
    AUTO(arena) arena = {0};
    uint64_t epoch = cache->epoch;
    struct entry_action form = entry_action_of(&arena, key);
    struct signed_entry found;
    Reapi__ActionResult *result = transfer_get_entry(via, &form.digest, &arena, &found, err);
    const Reapi__OutputFile *file = NULL;
    Local__Entry *entry = result ? entry_from_result(&arena, result, &file, err) : NULL;
    struct digest digest;
    if (!entry || !reapi_digest_read(file->digest, &digest, err))
        return false;
    if (digest.size > MAX_BODY)
        return FAIL(err, ERR_LIMIT, "the remote holds an entry that is too large");

    /* By the server's own name for it, which a withdrawal will use. */
    struct digest id = result_id(&form.digest, result);
    if (tombstones_is_banned(cache, &id))
        return FAIL(err, ERR_NOT_FOUND, "the remote's result has been reported as wrong");
    entry->fetched = true;
    if (entry->kind != LOCAL__KIND__KIND_NOTE)
        MESSAGE_ADD(&arena, entry, sources, source_new(&arena, &id, epoch));
    if (found.statement)
        entry_add_signed(&arena, entry, &found, epoch);

    /* The body lives in the entry, so one that came inline need not be stored as a blob too. */
    struct bytes body = field_bytes(file->contents);
    struct digest inlined = digest_of(body);
    bool have_body = digest_equal(&inlined, &digest);
    result->output_files += have_body;
    result->n_output_files -= have_body;
    struct digests blobs;
    if (!announce(via, result, entry, err) ||
        !transfer_result_down(via, result, &arena, &blobs, err) ||
        (!have_body && !store_read(via->store, &digest, ENCODING_PLAIN, &arena, &body, err)))
        return false;
    entry->body = field_of(body);
    return local_cache_put(cache, key, entry, err);
}

/* `role` tells the uploads of one compile apart. */
static struct hinted_blob in_role(struct arena *arena, const Local__Publish *compile,
                                  ProtobufCBinaryData data, const char *role)
{
    struct bytes unit = field_bytes(compile->unit);
    const char *hint =
        unit.size ? arena_printf(arena, "%.*s\n%s", (int)unit.size, unit.data, role) : "";
    return (struct hinted_blob){
        digest_of(field_bytes(data)), field_bytes(data), bytes_of(hint), {0}};
}

static bool send_replay(const struct transfer *via, const Local__Publish *compile,
                        struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests blobs = {0}, missing, whole = {0};
    for (size_t i = 0; i < compile->n_blobs; i++) {
        struct digest digest;
        if (local_blob_read(compile->blobs[i], &digest, NULL) && store_has(via->store, &digest))
            PUSH(&arena, &blobs, digest);
    }
    if (!remote_guess_missing(via->remote, &via->wait, &blobs, &arena, &missing, err))
        return false;
    struct upload_batch batch = {0};
    uint64_t room = MAX_PATCHED;
    for (size_t i = 0; i < compile->n_blobs; i++) {
        struct hinted_blob blob;
        if (!hinted_blob_read(compile->blobs[i], &blob, NULL) ||
            !digests_have(&missing, &blob.digest))
            continue;
        if (blob.hint.size && blob.digest.size <= room &&
            store_read(via->store, &blob.digest, ENCODING_PLAIN, &arena, &blob.data, NULL)) {
            PUSH(&arena, &batch, blob);
            room -= blob.digest.size;
        } else {
            PUSH(&arena, &whole, blob.digest);
        }
    }
    return upload_batch_send(via, &batch, err) && transfer_up(via, &whole, err);
}

bool origin_upload(const struct transfer *via, const Local__Publish *compile, struct error *err)
{
    AUTO(arena) arena = {0};
    /* Results that cannot be audited are still worth sharing. */
    struct error cause = {0};
    if (!send_replay(via, compile, &cause) && cause.code == ERR_UNAVAILABLE)
        return FAIL(err, cause.code, "%s", cause.message);
    return upload_one(via, in_role(&arena, compile, compile->origin, "origin"), err);
}

static struct hinted_blob body_of(struct arena *arena, const Local__Publish *compile,
                                  const uint8_t *key, const Local__Entry *entry)
{
    struct hinted_blob body =
        in_role(arena, compile, entry->body,
                arena_printf(arena, "%d %s %s", entry->kind, entry->tool, entry->arch));
    /* A note keeps its key through edits, and shares its toolchain with other units' notes. */
    if (entry->kind == LOCAL__KIND__KIND_NOTE) {
        body.hint = bytes_of(hex_of(arena, key));
        body.wider_hint = bytes_of("note");
    }
    return body;
}

/* A Cubby server needs no Action, takes a body inline, and refuses an entry whose files it lacks.
 * So most entries take one call. */
static bool put_at_cubby(const struct transfer *via, const struct outgoing_entry *entry,
                         struct hinted_blob body, struct error *err)
{
    if (body.data.size <= LARGEST_INLINED)
        entry->result->output_files[0]->contents = field_of(body.data);
    else if (!upload_one(via, body, err))
        return false;
    bool sent = true;
    EACH (file, &entry->blobs)
        sent = sent && existence_cache_has(remote_existence_cache(via->remote), file);
    if (sent && remote_put_entry(via->remote, &via->wait, &entry->action, entry->result, err))
        return true;
    return (!sent || err->code == ERR_FAILED) && transfer_offer(via, &entry->blobs, err) &&
           remote_put_entry(via->remote, &via->wait, &entry->action, entry->result, err);
}

static struct bytes without_inputs(struct arena *arena, struct bytes packed)
{
    Cubby__Origin *origin = message_unpack(arena, &cubby__origin__descriptor, packed, NULL);
    if (!origin)
        return packed;
    origin->n_inputs = 0;
    return message_bytes(arena, &origin->base);
}

bool entry_upload(const struct transfer *via, const Local__Publish *compile, const uint8_t *key,
                  const Local__Entry *entry, uint64_t cursor, struct error *err)
{
    AUTO(arena) arena = {0};
    struct outgoing_entry outgoing =
        entry_outgoing(&arena, key, entry, field_bytes(compile->origin), cursor);
    /* Each hit fetches a pointer too, and the compile's other entries have its origin. */
    if (remote_bucket(via->remote) && entry->kind == LOCAL__KIND__KIND_POINTER)
        outgoing.origin = without_inputs(&arena, outgoing.origin);
    if (!remote_is_cubby(via->remote))
        return transfer_put_entry(via, &outgoing, err);
    entry_add_claims(&arena, outgoing.result, outgoing.claims);
    return put_at_cubby(via, &outgoing, body_of(&arena, compile, key, entry), err);
}
