#include "server/agent/shared.h"

#include "common/text.h"
#include "proto/rpc/status.h"
#include "server/agent/entries.h"
#include "server/agent/parcels.h"
#include "server/cache/result_id.h"
#include "server/core/entry_form.h"
#include "server/trust/provenance.h"

enum {
    MAX_BODY = 32 << 20,
    LARGEST_INLINED = 512, /* A larger body does better as a patch. */
    MAX_PATCHED = 8 << 20, /* Of the blobs of one replay. */
};

bool shared_fetch(const struct transfer *via, struct withdrawals *withdrawals, const uint8_t *key,
                  struct error *err)
{
    AUTO(arena) arena = {0};
    uint64_t epoch = withdrawals->epoch;
    struct entry_action form = entry_action_of(&arena, key);
    Reapi__ActionResult *result = remote_get_result(
        via->remote, &via->wait, &form.digest,
        LIST(ENTRY_NOTE_PATH, ENTRY_POINTER_PATH, ENTRY_RESULT_PATH), &arena, err);
    const Reapi__OutputFile *file = NULL;
    Local__Entry *entry = result ? entry_from_result(&arena, result, &file, err) : NULL;
    struct digest digest;
    if (!entry || !reapi_digest_read(file->digest, &digest, err))
        return false;
    if (digest.size > MAX_BODY)
        return FAIL(err, ERR_LIMIT, "the remote holds an entry that is too large");

    /* By the server's own name for it, which a withdrawal will use. */
    struct digest id = result_id(&form.digest, result);
    if (withdrawals_distrust(withdrawals, &id))
        return FAIL(err, ERR_NOT_FOUND, "the remote's result has been reported as wrong");
    entry->fetched = true;
    if (entry->kind != LOCAL__KIND__KIND_NOTE)
        MESSAGE_ADD(&arena, entry, sources, source_new(&arena, &id, epoch));

    /* The body lives in the entry, so one that came inline need not be stored as a blob too. */
    struct bytes body = field_bytes(file->contents);
    struct digest inlined = digest_of(body);
    bool have_body = digest_equal(&inlined, &digest);
    result->output_files += have_body;
    result->n_output_files -= have_body;
    struct digests blobs;
    if (!transfer_result_down(via, result, &arena, &blobs, err) ||
        (!have_body && !store_read(via->store, &digest, ENCODING_PLAIN, &arena, &body, err)))
        return false;
    entry->body = field_of(body);
    return entries_put(withdrawals, key, entry, err);
}

/* `role` tells the uploads of one compile apart. */
static const char *hint_for(struct arena *arena, const Local__Publish *compile, const char *role)
{
    struct bytes unit = field_bytes(compile->unit);
    return unit.size ? arena_printf(arena, "%.*s\n%s", (int)unit.size, unit.data, role) : "";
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
    struct parcels parcels = {0};
    uint64_t room = MAX_PATCHED;
    for (size_t i = 0; i < compile->n_blobs; i++) {
        const Local__Blob *blob = compile->blobs[i];
        struct parcel parcel = {.hint = field_bytes(blob->hint), .kin = field_bytes(blob->kin)};
        if (!local_blob_read(blob, &parcel.digest, NULL) || !digests_have(&missing, &parcel.digest))
            continue;
        if (parcel.hint.size && blob->size <= room &&
            store_read(via->store, &parcel.digest, ENCODING_PLAIN, &arena, &parcel.data, NULL)) {
            PUSH(&arena, &parcels, parcel);
            room -= blob->size;
        } else {
            PUSH(&arena, &whole, parcel.digest);
        }
    }
    if (!parcels_send(via, true, &parcels, err) || !transfer_up(via, &whole, err))
        return false;
    EACH (digest, &whole)
        remote_mark_present(via->remote, digest);
    return true;
}

bool shared_publish_origin(const struct transfer *via, const Local__Publish *compile,
                           struct error *err)
{
    AUTO(arena) arena = {0};
    /* Results that cannot be audited are still worth sharing. */
    struct error cause = {0};
    if (!send_replay(via, compile, &cause) && cause.code == ERR_UNAVAILABLE)
        return FAIL(err, cause.code, "%s", cause.message);
    struct parcel origin =
        parcel_of(field_bytes(compile->origin), hint_for(&arena, compile, "origin"));
    return parcels_send(via, true, &(struct parcels){&origin, 1, 1}, err);
}

static void add_claims(struct arena *arena, Reapi__ActionResult *result, const uint8_t *key,
                       const Local__Entry *entry, struct bytes origin, uint64_t cursor)
{
    Cubby__Claims claims = CUBBY__CLAIMS__INIT;
    struct digest digest = digest_of(origin);
    claims.key = hex_of(arena, key);
    claims.origin = origin.size ? file_message(arena, "", &digest) : NULL;
    claims.tool = entry->tool;
    claims.arch = entry->arch;
    claims.varies = entry->varies;
    claims.repeatable = entry->repeatable;
    claims.cursor = cursor;
    for (size_t i = 1; i < entry->n_sources; i++)
        MESSAGE_ADD(arena, &claims, parents, hex_of(arena, entry->sources[i]->id.data));
    MESSAGE_ADD(arena, result->execution_metadata, auxiliary_metadata,
                rpc_any_new(arena, CLAIMS_TYPE, &claims.base));
}

static struct parcel body_parcel(struct arena *arena, const Local__Publish *compile,
                                 const uint8_t *key, const Local__Entry *entry)
{
    struct bytes body = field_bytes(entry->body);
    if (entry->kind != LOCAL__KIND__KIND_NOTE)
        return parcel_of(
            body, hint_for(arena, compile,
                           arena_printf(arena, "%d %s %s", entry->kind, entry->tool, entry->arch)));
    /* A note keeps its key through edits, and shares its toolchain with other units' notes. */
    struct parcel note = parcel_of(body, hex_of(arena, key));
    note.kin = bytes_of("note");
    return note;
}

/* An entry as the remote takes it. */
struct offer {
    struct entry_action form;
    struct parcel body;
    struct digests files;
    Reapi__ActionResult *result;
};

static bool offer_to_engine(const struct transfer *via, const struct offer *offer,
                            struct error *err)
{
    struct bytes small[] = {offer->form.command, offer->form.action, offer->body.data};
    return transfer_offer(via, &offer->files, err) &&
           remote_upload_bytes(via->remote, &via->wait, small, offer->body.data.size ? 3 : 2,
                               err) &&
           remote_put_result(via->remote, &via->wait, &offer->form.digest, offer->result, err);
}

/* Cubby's server needs no Action, takes a body inline, and refuses a result whose files it lacks.
 * So most entries take one call. */
static bool offer_to_cubby(const struct transfer *via, struct offer *offer, struct error *err)
{
    if (offer->body.data.size <= LARGEST_INLINED)
        offer->result->output_files[0]->contents = field_of(offer->body.data);
    else if (!parcels_send(via, true, &(struct parcels){&offer->body, 1, 1}, err))
        return false;
    bool sent = true;
    EACH (file, &offer->files)
        sent = sent && remote_seems_present(via->remote, file);
    struct error cause = {0};
    if (sent &&
        remote_put_result(via->remote, &via->wait, &offer->form.digest, offer->result, &cause))
        return true;
    if (sent && cause.code != ERR_FAILED)
        return FAIL(err, cause.code, "%s", cause.message);
    if (!transfer_offer(via, &offer->files, err))
        return false;
    EACH (file, &offer->files)
        remote_mark_present(via->remote, file);
    return remote_put_result(via->remote, &via->wait, &offer->form.digest, offer->result, err);
}

bool shared_publish(const struct transfer *via, struct withdrawals *withdrawals,
                    const struct standing *standing, const Local__Publish *compile, size_t index,
                    bool *sent, struct error *err)
{
    AUTO(arena) arena = {0};
    const uint8_t *key = compile->keys[index].data;
    const Local__Entry *entry = entries_get(withdrawals, key, &arena);
    if (!(*sent = entry && entry->kind != LOCAL__KIND__KIND_MEMO && !entry->fetched))
        return true;
    struct offer offer = {.form = entry_action_of(&arena, key),
                          .body = body_parcel(&arena, compile, key, entry),
                          .result = entry_to_result(&arena, entry)};
    for (size_t i = 0; i < entry->n_files; i++) {
        struct digest digest;
        if (!local_blob_read(entry->files[i]->blob, &digest, err))
            return false;
        PUSH(&arena, &offer.files, digest);
    }
    if (!standing->is_cubby)
        return offer_to_engine(via, &offer, err);
    add_claims(&arena, offer.result, key, entry, field_bytes(compile->origin), standing->cursor);
    return offer_to_cubby(via, &offer, err);
}
