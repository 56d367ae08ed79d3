#include "server/trust/results.h"

#include "common/clock.h"
#include "common/text.h"
#include "server/cache/result_id.h"
#include "server/core/entry_form.h"
#include "server/trust/conflict.h"
#include "server/trust/provenance.h"

#define SHARED_SCOPE ""

struct stored {
    Cubby__Record *record; /* NULL if the place is free. */
    Reapi__ActionResult *result;
    bool quarantined;
};

static const char *own_scope(struct arena *arena, const char *owner)
{
    return arena_printf(arena, "own:%s", owner);
}

static bool is_note(const Reapi__ActionResult *result)
{
    return entry_kind_of(result) == LOCAL__KIND__KIND_NOTE;
}

/* A record without a version is of release 0.1.0. */
static bool has_refused_keys(const struct namespace *ns, const Reapi__ActionResult *result,
                             uint32_t version)
{
    return entry_kind_of(result) == LOCAL__KIND__KIND_RESULT &&
           (version ? version : 1) < ns->trust->oversight->settings->min_key_version;
}

/* A revoked, expired or refused result leaves its place free, and waits there for eviction. */
static struct stored look(struct namespace *ns, struct entry_key key, bool use, struct arena *arena)
{
    struct stored found = {0};
    struct bytes value;
    if (!(use ? store_get : store_peek)(ns->store, key, arena, &value) ||
        !(found.record = message_unpack(arena, &cubby__record__descriptor, value, NULL)) ||
        !(found.result = message_unpack(arena, &reapi__action_result__descriptor,
                                        field_bytes(found.record->result), NULL)))
        return (struct stored){0};
    struct hold hold =
        holds_for(&ns->trust->holds, found.record->id, *key.scope ? found.record->writer : "");
    found.quarantined = hold.quarantined;
    bool gone = (!is_note(found.result) && hold_revokes(&hold, found.record->serial)) ||
                trust_has_expired(ns->trust, found.record->time_ms) ||
                has_refused_keys(ns, found.result, found.record->key_version);
    return gone ? (struct stored){0} : found;
}

Cubby__Event *results_holder(struct namespace *ns, const char *action, struct arena *arena)
{
    struct digest digest;
    struct stored found = {0};
    if (digest_parse(&digest, bytes_of(action), 0, NULL))
        found = look(ns, (struct entry_key){digest.hash, SHARED_SCOPE}, false, arena);
    Cubby__Event *event =
        found.record ? ledger_get(ns->trust->ledger, found.record->serial, arena) : NULL;
    return event && event->what_case == CUBBY__EVENT__WHAT_WRITE ? event : NULL;
}

const char *results_state(struct namespace *ns, uint64_t serial, const Cubby__Write *write)
{
    AUTO(arena) arena = {0};
    struct hold hold = holds_on(&ns->trust->holds, write);
    struct digest action;
    if (hold_revokes(&hold, serial))
        return "revoked";
    if (hold.quarantined)
        return "quarantined";
    if (!digest_parse(&action, bytes_of(write->action), 0, NULL))
        return "unserved";
    const char *scope =
        text_equal(write->placed, "own") ? own_scope(&arena, write->writer) : SHARED_SCOPE;
    struct stored found = look(ns, (struct entry_key){action.hash, scope}, false, &arena);
    if (found.record && text_equal(found.record->id, write->id))
        return "served";
    return text_matches(write->placed, LIST("shared", "own")) ? "evicted" : "unserved";
}

/* One result on its way in. */
struct arrival {
    struct namespace *ns;
    struct arena *arena;
    const struct digest *action;
    const struct author *author;
    Reapi__ActionResult *result;
    struct digests blobs;
    const Cubby__Claims *claims;
    const Cubby__Write *replaced;
    Cubby__Event *event;
    bool stored, agreed;
    const Cubby__Event *contested; /* The shared result that it differs from. */
};

static struct entry_key place_of(const struct arrival *arrival)
{
    const struct author *author = arrival->author;
    return (struct entry_key){arrival->action->hash, author->shares
                                                         ? SHARED_SCOPE
                                                         : own_scope(arrival->arena, author->name)};
}

static bool store_record(struct arrival *arrival, struct error *err)
{
    Cubby__Record record = CUBBY__RECORD__INIT;
    record.result = field_of(message_bytes(arrival->arena, &arrival->result->base));
    record.writer = (char *)arrival->author->name;
    record.peer = (char *)arrival->author->peer;
    record.time_ms = clock_wall_ms();
    record.source = arrival->author->source;
    if (arrival->event) {
        record.serial = arrival->event->serial;
        record.id = arrival->event->write->id;
        record.key_version = arrival->event->write->key_version;
    }
    return arrival->stored = store_put(arrival->ns->store, place_of(arrival),
                                       message_bytes(arrival->arena, &record.base), &arrival->blobs,
                                       NULL, NULL, err);
}

/* A daemon may upload a withdrawn result, or one built from it, before it hears of that. A copy
 * from the upstream never hears of it. */
static bool is_withdrawn(const struct arrival *arrival)
{
    struct holds *holds = &arrival->ns->trust->holds;
    const Cubby__Write *write = arrival->event->write;
    uint64_t known = arrival->author->source == CUBBY__RECORD__SOURCE__UPSTREAM ? 0
                     : arrival->claims ? arrival->claims->cursor
                                       : UINT64_MAX;
    const char *owner = arrival->author->shares ? "" : arrival->author->name;
    struct hold hold = holds_for(holds, write->id, owner);
    bool withdrawn = hold_revokes(&hold, known);
    for (size_t i = 0; !withdrawn && i < write->n_parents; i++) {
        hold = holds_for(holds, write->parents[i], owner);
        withdrawn = hold.quarantined || hold_revokes(&hold, known);
    }
    return withdrawn;
}

static bool agrees_with(const struct arrival *arrival, const struct stored *stored)
{
    return results_agree(arrival->ns->store,
                         result_describe(arrival->arena, arrival->action, NULL, stored->result),
                         arrival->event->write);
}

/* Honest pointers can differ, and so can the results of a compiler that says it varies. */
static void note_contest(struct arrival *arrival, const struct stored *shared)
{
    if (shared->record && !(arrival->claims && arrival->claims->varies) &&
        entry_kind_of(shared->result) <= LOCAL__KIND__KIND_RESULT &&
        entry_kind_of(arrival->result) <= LOCAL__KIND__KIND_RESULT && !agrees_with(arrival, shared))
        arrival->contested =
            results_holder(arrival->ns, arrival->event->write->action, arrival->arena);
}

static bool place(struct arrival *arrival, struct error *err)
{
    struct namespace *ns = arrival->ns;
    const struct author *author = arrival->author;
    HOLD(&ns->trust->key_locks[arrival->action->hash[0] % KEY_LOCKS]);
    struct stored first = look(ns, place_of(arrival), true, arrival->arena);
    if (!arrival->event)
        return (first.record && !is_note(first.result)) || store_record(arrival, err);
    if (is_withdrawn(arrival) ||
        has_refused_keys(ns, arrival->result, arrival->event->write->key_version))
        return true;
    /* A note is in no ledger and cannot be revoked, so it must not keep a result out. */
    if (first.record && is_note(first.result))
        first = (struct stored){0};

    struct stored shared = author->shares
                               ? first
                               : look(ns, (struct entry_key){arrival->action->hash, SHARED_SCOPE},
                                      false, arrival->arena);
    note_contest(arrival, &shared);
    arrival->agreed = first.record && agrees_with(arrival, &first);
    /* A worker's word for the same result is worth more than a client's. */
    bool stores =
        !first.record || (arrival->agreed && author->source == CUBBY__RECORD__SOURCE__WORKER &&
                          first.record->source != CUBBY__RECORD__SOURCE__WORKER);
    if (!stores && !arrival->contested &&
        (!author->shares || (arrival->agreed && text_equal(first.record->writer, author->name))))
        return true;

    arrival->event->write->placed = !author->shares   ? "own"
                                    : stores          ? "shared"
                                    : arrival->agreed ? "same"
                                                      : "rival";
    return ledger_append(ns->trust->ledger, arrival->event, err) &&
           (!stores || store_record(arrival, err));
}

static bool admit(struct arrival *arrival, struct error *err)
{
    struct namespace *ns = arrival->ns;
    struct trust *trust = ns->trust;
    arrival->claims = provenance_take_claims(arrival->result, arrival->arena);
    if (!transfer_result_down(&ns->upstream, arrival->result, arrival->arena, &arrival->blobs, err))
        return false;
    if (!is_note(arrival->result))
        arrival->event = provenance_describe(ns, arrival->action, arrival->result, arrival->author,
                                             arrival->claims, arrival->arena);
    if (arrival->event && arrival->replaced)
        provenance_inherit(arrival->event->write, arrival->replaced);
    pthread_rwlock_rdlock(&trust->deciding);
    bool placed = place(arrival, err);
    pthread_rwlock_unlock(&trust->deciding);
    if (!placed || !arrival->event)
        return placed;

    const Cubby__Write *write = arrival->event->write;
    if (arrival->contested)
        conflict_report(ns, arrival->contested, arrival->event, arrival->author->for_contributor);
    else if (arrival->stored && arrival->author->shares && text_equal(write->made_by, "client") &&
             !text_equal(write->kind, "pointer"))
        audit_queue_sample(&trust->oversight->audits, ns, arrival->event->serial,
                           *write->origin ? write->origin : write->id,
                           trust->oversight->settings->audit_share);
    return true;
}

static bool copy_from_upstream(struct namespace *ns, const struct digest *action,
                               struct arena *arena, struct error *err)
{
    const struct transfer *upstream = &ns->upstream;
    struct author author = {"upstream", "", true, CUBBY__RECORD__SOURCE__UPSTREAM, false};
    struct arrival arrival = {.ns = ns, .arena = arena, .action = action, .author = &author};
    arrival.result =
        remote_get_result(upstream->remote, &upstream->wait, action,
                          LIST(ENTRY_NOTE_PATH, ENTRY_POINTER_PATH, ENTRY_RESULT_PATH), arena, err);
    return arrival.result && admit(&arrival, err);
}

static bool suits(const struct stored *found, const struct reader *reader)
{
    return found->record && !found->quarantined &&
           !(reader->no_clients && found->record->source == CUBBY__RECORD__SOURCE__CLIENT);
}

Reapi__ActionResult *results_get(struct namespace *ns, const struct digest *action,
                                 const struct reader *reader, struct arena *arena,
                                 struct error *err)
{
    struct entry_key shared = {action->hash, SHARED_SCOPE};
    struct stored found = look(ns, shared, true, arena);
    if (reader->scope && (!suits(&found, reader) || is_note(found.result))) {
        struct stored own = look(
            ns, (struct entry_key){action->hash, own_scope(arena, reader->scope)}, true, arena);
        found = suits(&own, reader) ? own : found;
    }
    if (!found.record && ns->upstream.remote) {
        if (copy_from_upstream(ns, action, arena, err))
            found = look(ns, shared, true, arena);
        else if (err->code != ERR_NOT_FOUND && !namespace_outlasts(ns, err))
            return NULL;
    }
    if (!suits(&found, reader)) {
        error_set(err, ERR_NOT_FOUND, "no result for this action");
        return NULL;
    }
    if (entry_kind_of(found.result) <= LOCAL__KIND__KIND_RESULT)
        provenance_note_fetch(ns, found.record->id, reader);
    return found.result;
}

/* Some engines want a result's Action, which Cubby's clients leave out. */
static bool send_entry_action(const struct arrival *arrival, struct error *err)
{
    const struct transfer *upstream = &arrival->ns->upstream;
    struct digest key;
    if (!arrival->claims || !digest_parse(&key, bytes_of(arrival->claims->key), 0, NULL))
        return true;
    struct entry_action form = entry_action_of(arrival->arena, key.hash);
    struct bytes both[] = {form.command, form.action};
    return !digest_equal(&form.digest, arrival->action) ||
           remote_upload_bytes(upstream->remote, &upstream->wait, both, COUNT(both), err);
}

static bool put_upstream(const struct arrival *arrival, struct error *err)
{
    const struct transfer *upstream = &arrival->ns->upstream;
    struct remote_features features;
    if (!remote_features(upstream->remote, &upstream->wait, &features, err))
        return false;
    return !features.accepts_results ||
           (transfer_offer(upstream, &arrival->blobs, err) && send_entry_action(arrival, err) &&
            remote_put_result(upstream->remote, &upstream->wait, arrival->action, arrival->result,
                              err));
}

/* Admits the result, and writes it through if it is shared. */
static bool put(struct arrival *arrival, struct error *err)
{
    struct namespace *ns = arrival->ns;
    const struct author *author = arrival->author;
    if (!admit(arrival, err))
        return false;
    if (!ns->upstream.remote || !author->shares || !(arrival->stored || arrival->agreed) ||
        author->source == CUBBY__RECORD__SOURCE__UPSTREAM)
        return true;
    /* Some services take results from their own workers only, and do not say so beforehand. */
    return put_upstream(arrival, err) || namespace_outlasts(ns, err) || err->code == ERR_DENIED;
}

bool results_put_for(struct namespace *ns, const struct digest *action, Reapi__ActionResult *result,
                     const struct author *author, const Cubby__Write *replaced, struct error *err)
{
    AUTO(arena) arena = {0};
    return put(&(struct arrival){ns, &arena, action, author, result, .replaced = replaced}, err);
}

bool results_put(struct namespace *ns, const struct digest *action, Reapi__ActionResult *result,
                 const struct author *author, struct error *err)
{
    return results_put_for(ns, action, result, author, NULL, err);
}

bool results_put_here(struct namespace *ns, const struct digest *action,
                      Reapi__ActionResult *result, const struct author *author, struct error *err)
{
    AUTO(arena) arena = {0};
    return admit(&(struct arrival){ns, &arena, action, author, .result = result}, err);
}
