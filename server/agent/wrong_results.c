/* A result that this machine has reason to doubt: it goes from the local store, is not fetched
 * again, and the remote is told. */
#include "server/agent/requests.h"

#include "proto/entry/entry_form.h"
#include "server/diff/results.h"

static void ban_sources(struct local_request *request, const Local__Entry *entry, size_t count)
{
    char **ids = arena_alloc(request->arena, count * sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = hex_of(request->arena, entry->sources[i]->id.data);
    tombstones_add(request->cache, ids, count, true);
}

static bool tell_remote(struct local_request *request, Cubby__DisputeRequest *report,
                        struct error *err)
{
    struct transfer via;
    struct wait_limit wait = {.timeout_ms = request->caller->timeout_ms};
    const Cubby__DisputeResponse *reply =
        pooled_remote_reach(request->caller->remote, wait, &via, err)
            ? remote_report_wrong(via.remote, &wait, report, request->arena, err)
            : NULL;
    if (!reply)
        return false;
    tombstones_add(request->cache, reply->ids, reply->n_ids, true);
    request->reply->report = reply->report;
    request->reply->quarantined = reply->quarantined;
    request->reply->by_chance = reply->by_chance;
    return true;
}

/* The entry as a server would describe it. */
static Cubby__Write *describe(struct arena *arena, const uint8_t *key, const Local__Entry *entry)
{
    struct entry_action form = entry_action_of(arena, key);
    return result_describe(arena, &form.digest, key, entry_to_result(arena, entry));
}

/* Entries hold their bodies themselves, but a comparison reads blobs. */
static void store_body(struct local_request *request, const Local__Entry *entry)
{
    struct digest digest = digest_of(field_bytes(entry->body));
    (void)!store_add(request->cache->store, &digest, ENCODING_PLAIN, field_bytes(entry->body),
                     NULL);
}

/* Of an entry that was made here, the sources are known without a server. */
static bool has_other_steps(const Local__Entry *stored, const Local__Entry *fresh)
{
    for (size_t i = 1; !stored->fetched && i < stored->n_sources; i++) {
        bool shared = *stored->sources[i]->writer;
        for (size_t j = 0; j < fresh->n_sources; j++)
            shared |= bytes_equal(field_bytes(stored->sources[i]->id),
                                  field_bytes(fresh->sources[j]->id));
        if (!shared)
            return true;
    }
    return false;
}

static void report_difference(struct local_request *request, const Local__Entry *stored)
{
    const Local__Put *put = request->message->put;
    struct arena *arena = request->arena;
    Local__Reply *reply = request->reply;
    struct error err = {0};
    Cubby__DisputeRequest report = CUBBY__DISPUTE_REQUEST__INIT;
    report.trigger = "verify";
    report.id = stored->n_sources ? hex_of(arena, stored->sources[0]->id.data) : "";
    for (size_t i = 0; i < put->n_varying_keys; i++)
        if (put->varying_keys[i].len == HASH_SIZE)
            MESSAGE_ADD(
                arena, &report, varying_actions,
                hex_of(arena, entry_action_of(arena, put->varying_keys[i].data).digest.hash));
    for (size_t i = 0; put->n_varying_keys && i < put->entry->n_sources; i++)
        if (put->entry->sources[i]->id.len == HASH_SIZE)
            MESSAGE_ADD(arena, &report, sources, hex_of(arena, put->entry->sources[i]->id.data));
    if (!request->caller->remote || !tell_remote(request, &report, &err))
        reply->by_chance = put->n_varying_keys && has_other_steps(stored, put->entry);
    if (err.code && err.code != ERR_NOT_FOUND)
        reply->warning = field_of_text(arena_strdup(arena, err.message));
    if ((reply->differed = !reply->by_chance))
        ban_sources(request, stored, stored->n_sources > 0);
}

bool request_verify(struct local_request *request)
{
    const Local__Put *put = request->message->put;
    struct arena *arena = request->arena;
    const Local__Entry *stored = local_cache_get(request->cache, put->key.data, arena);
    if (!stored || stored->kind != LOCAL__KIND__KIND_RESULT || put->entry->kind != stored->kind)
        return false;
    if (!bytes_equal(field_bytes(stored->body), field_bytes(put->entry->body))) {
        store_body(request, stored);
        store_body(request, put->entry);
    }
    const Cubby__Write *old = describe(arena, put->key.data, stored),
                       *fresh = describe(arena, put->key.data, put->entry);
    if (!put->entry->varies && !results_agree(request->cache->store, old, fresh) &&
        !(request->reply->by_chance = results_are_alike(request->cache->store, old, fresh)))
        report_difference(request, stored);
    if (!request->reply->differed) {
        request->reply->sources = stored->sources;
        request->reply->n_sources = stored->n_sources;
    }
    return !request->reply->differed;
}

bool request_doubt(struct local_request *request, struct error *err)
{
    const Local__Doubt *doubt = request->message->doubt;
    if (!request_check_key(doubt->file_hash, err))
        return false;
    const Local__Entry *entry =
        doubt->key.len == HASH_SIZE
            ? local_cache_get(request->cache, doubt->key.data, request->arena)
            : NULL;
    if ((request->reply->differed =
             entry && entry->n_files &&
             bytes_equal(field_bytes(entry->files[0]->blob->hash), field_bytes(doubt->file_hash))))
        ban_sources(request, entry, entry->n_sources);

    struct error cause = {0};
    Cubby__DisputeRequest report = CUBBY__DISPUTE_REQUEST__INIT;
    report.trigger = doubt->by_verify ? "verify" : "developer";
    report.file_hash = hex_of(request->arena, doubt->file_hash.data);
    report.note = doubt->note;
    for (size_t i = 0; entry && i < entry->n_sources; i++)
        MESSAGE_ADD(request->arena, &report, sources,
                    hex_of(request->arena, entry->sources[i]->id.data));
    if (request->caller->remote && !tell_remote(request, &report, &cause))
        request->reply->warning = field_of_text(
            remote_bucket(request->caller->remote->remote)
                ? "a bucket takes no reports: ask its admin to run 'cubbyctl quarantine' on this "
                  "file"
            : cause.code == ERR_NOT_FOUND   ? "the server has no record of this file"
            : cause.code == ERR_UNSUPPORTED ? "the server is no Cubby server, and takes no reports"
                                            : arena_strdup(request->arena, cause.message));
    return true;
}
