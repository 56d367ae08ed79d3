/* A result that this machine has reason to doubt: it goes from the local store, is not fetched
 * again, and the server is told. */
#include "server/agent/exchange.h"

#include "proto/wire/methods.h"
#include "server/agent/entries.h"
#include "server/cache/result_id.h"
#include "server/core/entry_form.h"

static void distrust_sources(struct exchange *exchange, const Local__Entry *entry, size_t count)
{
    char **ids = arena_alloc(exchange->arena, count * sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = hex_of(exchange->arena, entry->sources[i]->id.data);
    withdrawals_add(exchange->withdrawals, ids, count, true);
}

static bool tell_server(struct exchange *exchange, Cubby__DisputeRequest *request,
                        struct error *err)
{
    const struct caller *caller = exchange->caller;
    struct remote *remote = link_remote(caller->link, err);
    request->instance_name = field_of_text(link_feed(caller->link)->instance);
    struct rpc_unary call = {TRUST_SERVICE "Dispute", &request->base,
                             &cubby__dispute_response__descriptor, 0};
    const Cubby__DisputeResponse *reply =
        remote ? remote_call(remote, &call, &(struct rpc_wait){.timeout_ms = caller->timeout_ms},
                             exchange->arena, err)
               : NULL;
    if (!reply)
        return false;
    withdrawals_add(exchange->withdrawals, reply->ids, reply->n_ids, true);
    exchange->reply->report = reply->report;
    exchange->reply->quarantined = reply->quarantined;
    exchange->reply->by_chance = reply->by_chance;
    return true;
}

/* Entries hold their bodies themselves, but a comparison reads blobs. */
static void store_body(struct exchange *exchange, const Local__Entry *entry)
{
    struct digest digest = digest_of(field_bytes(entry->body));
    (void)!store_add(exchange->store, &digest, ENCODING_PLAIN, field_bytes(entry->body), NULL);
}

/* Of an entry that was made here, the sources are known without a server. */
static bool has_other_steps(const Local__Entry *stored, const Local__Entry *fresh)
{
    for (size_t i = 1; !stored->fetched && i < stored->n_sources; i++) {
        bool shared = false;
        for (size_t j = 0; j < fresh->n_sources; j++)
            shared |= bytes_equal(field_bytes(stored->sources[i]->id),
                                  field_bytes(fresh->sources[j]->id));
        if (!shared)
            return true;
    }
    return false;
}

static void dispute(struct exchange *exchange, const Local__Entry *stored)
{
    const Local__Put *put = exchange->request->put;
    struct arena *arena = exchange->arena;
    Local__Reply *reply = exchange->reply;
    struct error err = {0};
    Cubby__DisputeRequest request = CUBBY__DISPUTE_REQUEST__INIT;
    request.trigger = "verify";
    request.id = stored->n_sources ? hex_of(arena, stored->sources[0]->id.data) : "";
    for (size_t i = 0; i < put->n_varying_keys; i++)
        if (put->varying_keys[i].len == HASH_SIZE)
            MESSAGE_ADD(
                arena, &request, varying_actions,
                hex_of(arena, entry_action_of(arena, put->varying_keys[i].data).digest.hash));
    for (size_t i = 0; put->n_varying_keys && i < put->entry->n_sources; i++)
        if (put->entry->sources[i]->id.len == HASH_SIZE)
            MESSAGE_ADD(arena, &request, sources, hex_of(arena, put->entry->sources[i]->id.data));
    if (!exchange->caller->link || !tell_server(exchange, &request, &err))
        reply->by_chance = put->n_varying_keys && has_other_steps(stored, put->entry);
    if (err.code && err.code != ERR_NOT_FOUND)
        reply->warning = field_of_text(arena_strdup(arena, err.message));
    if ((reply->differed = !reply->by_chance))
        distrust_sources(exchange, stored, stored->n_sources > 0);
}

bool dispute_if_other(struct exchange *exchange)
{
    const Local__Put *put = exchange->request->put;
    struct arena *arena = exchange->arena;
    const Local__Entry *stored = entries_get(exchange->withdrawals, put->key.data, arena);
    if (!stored || stored->kind != LOCAL__KIND__KIND_RESULT || put->entry->kind != stored->kind)
        return true;
    if (!bytes_equal(field_bytes(stored->body), field_bytes(put->entry->body))) {
        store_body(exchange, stored);
        store_body(exchange, put->entry);
    }
    const Cubby__Write *old = entries_describe(arena, put->key.data, stored),
                       *fresh = entries_describe(arena, put->key.data, put->entry);
    if (!put->entry->varies && !results_agree(exchange->store, old, fresh) &&
        !(exchange->reply->by_chance = results_are_alike(exchange->store, old, fresh)))
        dispute(exchange, stored);
    if (!exchange->reply->differed) {
        exchange->reply->sources = stored->sources;
        exchange->reply->n_sources = stored->n_sources;
    }
    return exchange->reply->differed;
}

bool dispute_doubt(struct exchange *exchange, struct error *err)
{
    const Local__Doubt *doubt = exchange->request->doubt;
    if (!exchange_check_key(doubt->file_hash, err))
        return false;
    const Local__Entry *entry =
        doubt->key.len == HASH_SIZE
            ? entries_get(exchange->withdrawals, doubt->key.data, exchange->arena)
            : NULL;
    if ((exchange->reply->differed =
             entry && entry->n_files &&
             bytes_equal(field_bytes(entry->files[0]->blob->hash), field_bytes(doubt->file_hash))))
        distrust_sources(exchange, entry, entry->n_sources);

    struct error cause = {0};
    Cubby__DisputeRequest request = CUBBY__DISPUTE_REQUEST__INIT;
    request.trigger = doubt->by_verify ? "verify" : "developer";
    request.file_hash = hex_of(exchange->arena, doubt->file_hash.data);
    request.note = doubt->note;
    for (size_t i = 0; entry && i < entry->n_sources; i++)
        MESSAGE_ADD(exchange->arena, &request, sources,
                    hex_of(exchange->arena, entry->sources[i]->id.data));
    if (exchange->caller->link && !tell_server(exchange, &request, &cause))
        exchange->reply->warning = field_of_text(
            cause.code == ERR_NOT_FOUND     ? "the server has no record of this file"
            : cause.code == ERR_UNSUPPORTED ? "the server is no Cubby server, and takes no reports"
                                            : arena_strdup(exchange->arena, cause.message));
    return true;
}
