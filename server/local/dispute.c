/* A result that this machine has reason to doubt: it goes from the local store, is not fetched
 * again, and the server is told. */
#include "server/local/exchange.h"

#include "proto/methods.h"
#include "server/local/entries.h"
#include "server/result_id.h"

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
    return true;
}

/* Entries hold their bodies themselves, but a comparison reads blobs. */
static void store_body(struct exchange *exchange, const Local__Entry *entry)
{
    struct digest digest = digest_of(field_bytes(entry->body));
    (void)!store_add(exchange->store, &digest, ENCODING_PLAIN, field_bytes(entry->body), NULL);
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
    if (put->entry->varies ||
        results_agree(exchange->store, entries_describe(arena, put->key.data, stored),
                      entries_describe(arena, put->key.data, put->entry))) {
        exchange->reply->sources = stored->sources;
        exchange->reply->n_sources = stored->n_sources;
        return false;
    }

    struct error err = {0};
    Cubby__DisputeRequest request = CUBBY__DISPUTE_REQUEST__INIT;
    request.trigger = "verify";
    request.id = stored->n_sources ? hex_of(arena, stored->sources[0]->id.data) : "";
    exchange->reply->differed = true;
    distrust_sources(exchange, stored, stored->n_sources > 0);
    if (exchange->caller->link && !tell_server(exchange, &request, &err) &&
        err.code != ERR_NOT_FOUND)
        exchange->reply->warning = field_of_text(arena_strdup(arena, err.message));
    return true;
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
