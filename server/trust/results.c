#include "server/trust/results.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "server/diff/results.h"
#include "server/trust/bucket_upstream.h"
#include "server/trust/conflict.h"
#include "server/trust/provenance.h"
#include "server/trust/result_set.h"

#include <cubby.pb-c.h>

#define SHARED_SCOPE ""

enum {
    MAX_WRITTEN_THROUGH = 4 << 20 /* To a bucket. A writer would not wait for more. */
};

_Static_assert((int)MADE_BY_WORKER == CUBBY__RECORD__SOURCE__WORKER &&
                   (int)MADE_BY_UPSTREAM == CUBBY__RECORD__SOURCE__UPSTREAM &&
                   (int)MADE_BY_REBUILD == CUBBY__RECORD__SOURCE__REBUILD,
               "a maker is stored as a Record.source");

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
static bool has_refused_keys(const struct trust *trust, const Reapi__ActionResult *result,
                             uint32_t version)
{
    return entry_kind_of(result) == LOCAL__KIND__KIND_RESULT &&
           (version ? version : 1) < trust->set->settings->min_key_version;
}

/* A revoked, expired or refused result leaves its place free, and waits there for eviction. */
static struct stored look(struct trust *trust, struct entry_key key, bool use, struct arena *arena)
{
    struct stored found = {0};
    struct bytes value;
    if (!(use ? store_get : store_peek)(trust->ns->store, key, arena, &value) ||
        !(found.record = message_unpack(arena, &cubby__record__descriptor, value, NULL)) ||
        !(found.result = message_unpack(arena, &reapi__action_result__descriptor,
                                        field_bytes(found.record->result), NULL)))
        return (struct stored){0};
    struct restriction restriction = quarantine_of_copy(&trust->quarantine, found.record->id,
                                                        *key.scope ? found.record->writer : "");
    found.quarantined = restriction.quarantined;
    bool gone =
        (!is_note(found.result) && restriction_revokes(&restriction, found.record->serial)) ||
        (found.record->serial ? ledger_has_expired(trust->ledger, found.record->serial)
                              : trust_has_expired(trust, found.record->time_ms)) ||
        has_refused_keys(trust, found.result, found.record->key_version);
    return gone ? (struct stored){0} : found;
}

Cubby__Event *results_holder(struct trust *trust, const char *action, struct arena *arena)
{
    struct digest digest;
    struct stored found = {0};
    if (digest_parse(&digest, bytes_of(action), 0, NULL))
        found = look(trust, (struct entry_key){digest.hash, SHARED_SCOPE}, false, arena);
    Cubby__Event *event =
        found.record ? ledger_get(trust->ledger, found.record->serial, arena) : NULL;
    return event && event->what_case == CUBBY__EVENT__WHAT_WRITE ? event : NULL;
}

enum result_state results_state(struct trust *trust, uint64_t serial, const Cubby__Write *write)
{
    AUTO(arena) arena = {0};
    struct restriction restriction = quarantine_of_write(&trust->quarantine, write);
    struct digest action;
    if (restriction_revokes(&restriction, serial))
        return STATE_REVOKED;
    if (restriction.quarantined)
        return STATE_QUARANTINED;
    if (!digest_parse(&action, bytes_of(write->action), 0, NULL))
        return STATE_UNSERVED;
    enum placement placed = placement_of(write->placed);
    const char *scope = placed == PLACED_OWN ? own_scope(&arena, write->writer) : SHARED_SCOPE;
    struct stored found = look(trust, (struct entry_key){action.hash, scope}, false, &arena);
    if (found.record && text_equal(found.record->id, write->id))
        return STATE_SERVED;
    return placed == PLACED_SHARED || placed == PLACED_OWN ? STATE_EVICTED : STATE_UNSERVED;
}

/* One result on its way in. */
struct submission {
    struct trust *trust;
    struct arena *arena;
    const struct digest *action;
    const struct author *author;
    Reapi__ActionResult *result;
    struct digests blobs;
    const Cubby__Claims *claims;
    Cubby__Event *event;
    const struct bucket_copy *copy; /* If it comes from a bucket. */
    bool stored, agreed;
    const Cubby__Event *contested; /* The shared result that it differs from. */
};

static struct entry_key place_of(const struct submission *submission)
{
    const struct author *author = submission->author;
    return (struct entry_key){submission->action->hash,
                              author->shares ? SHARED_SCOPE
                                             : own_scope(submission->arena, author->name)};
}

static bool store_record(struct submission *submission, struct error *err)
{
    Cubby__Record record = CUBBY__RECORD__INIT;
    record.result = field_of(message_bytes(submission->arena, &submission->result->base));
    record.writer = (char *)submission->author->name;
    record.peer = (char *)submission->author->peer;
    record.time_ms = clock_wall_ms();
    record.source = (Cubby__Record__Source)submission->author->source;
    if (submission->event) {
        record.serial = submission->event->serial;
        record.id = submission->event->write->id;
        record.key_version = submission->event->write->key_version;
    }
    return submission->stored = store_put(submission->trust->ns->store, place_of(submission),
                                          message_bytes(submission->arena, &record.base),
                                          &submission->blobs, NULL, NULL, err);
}

static bool is_being_withdrawn(const struct trust *trust, const char *id, const char *owner)
{
    const struct result_ref *ref =
        trust->withdrawing ? result_set_find(trust->withdrawing, id, owner) : NULL;
    return ref && ref->taken;
}

/* A daemon may upload a withdrawn result, or one built from it, before it hears of that. A copy
 * from the upstream never hears of it. */
static bool is_withdrawn(const struct submission *submission)
{
    struct quarantine_set *quarantine = &submission->trust->quarantine;
    const Cubby__Write *write = submission->event->write;
    uint64_t known = submission->author->source == MADE_BY_UPSTREAM ? 0
                     : submission->claims                           ? submission->claims->cursor
                                                                    : UINT64_MAX;
    const char *owner = submission->author->shares ? "" : submission->author->name;
    struct restriction restriction = quarantine_of_copy(quarantine, write->id, owner);
    bool withdrawn =
        restriction_revokes(&restriction, known) ||
        (restriction.revoked && provenance_is_disproved(submission->trust, write->id, owner)) ||
        bucket_upstream_quarantines(submission->trust, write->id) ||
        (submission->copy && bucket_copy_is_withdrawn(submission->trust, submission->copy));
    for (size_t i = 0; !withdrawn && i < write->n_parents; i++) {
        restriction = quarantine_of_copy(quarantine, write->parents[i], owner);
        withdrawn = restriction.quarantined || restriction_revokes(&restriction, known) ||
                    bucket_upstream_quarantines(submission->trust, write->parents[i]) ||
                    is_being_withdrawn(submission->trust, write->parents[i], "") ||
                    is_being_withdrawn(submission->trust, write->parents[i], owner);
    }
    return withdrawn;
}

static bool agrees_with(const struct submission *submission, const struct stored *stored)
{
    return results_agree(
        submission->trust->ns->store,
        result_describe(submission->arena, submission->action, NULL, stored->result),
        submission->event->write);
}

/* Honest pointers can differ, and so can the results of a compiler that says it varies. */
static void note_contest(struct submission *submission, const struct stored *shared)
{
    if (shared->record && !(submission->claims && submission->claims->varies) &&
        entry_kind_of(shared->result) <= LOCAL__KIND__KIND_RESULT &&
        entry_kind_of(submission->result) <= LOCAL__KIND__KIND_RESULT &&
        !agrees_with(submission, shared))
        submission->contested =
            results_holder(submission->trust, submission->event->write->action, submission->arena);
}

static bool place(struct submission *submission, struct error *err)
{
    struct trust *trust = submission->trust;
    const struct author *author = submission->author;
    HOLD(&trust->key_locks[submission->action->hash[0] % KEY_LOCKS]);
    struct stored first = look(trust, place_of(submission), true, submission->arena);
    if (!submission->event)
        return (first.record && !is_note(first.result)) || store_record(submission, err);
    if (is_withdrawn(submission) ||
        has_refused_keys(trust, submission->result, submission->event->write->key_version))
        return true;
    /* A note is in no ledger and cannot be revoked, so it must not keep a result out. */
    if (first.record && is_note(first.result))
        first = (struct stored){0};

    struct stored shared =
        author->shares ? first
                       : look(trust, (struct entry_key){submission->action->hash, SHARED_SCOPE},
                              false, submission->arena);
    note_contest(submission, &shared);
    submission->agreed = first.record && agrees_with(submission, &first);
    /* A worker's word for the same result is worth more than a client's. */
    bool stores = !first.record || (submission->agreed && author->source == MADE_BY_WORKER &&
                                    first.record->source != CUBBY__RECORD__SOURCE__WORKER);
    if (!stores && !submission->contested &&
        (!author->shares || (submission->agreed && text_equal(first.record->writer, author->name))))
        return true;

    submission->event->write->placed = placement_name(!author->shares      ? PLACED_OWN
                                                      : stores             ? PLACED_SHARED
                                                      : submission->agreed ? PLACED_SAME
                                                                           : PLACED_RIVAL);
    return ledger_append(trust->ledger, submission->event, err) &&
           (!stores || store_record(submission, err));
}

static bool admit(struct submission *submission, struct error *err)
{
    struct trust *trust = submission->trust;
    submission->claims = provenance_take_claims(submission->result, submission->arena);
    if (!transfer_result_down(&trust->ns->upstream, submission->result, submission->arena,
                              &submission->blobs, err))
        return false;
    if (!is_note(submission->result))
        submission->event =
            provenance_describe(trust, submission->action, submission->result, submission->author,
                                submission->claims, submission->arena);
    if (submission->event && submission->author->replaces)
        provenance_inherit(submission->event->write, submission->author->replaces);
    pthread_rwlock_rdlock(&trust->admitting);
    bool placed = place(submission, err);
    pthread_rwlock_unlock(&trust->admitting);
    if (!placed || !submission->event)
        return placed;

    const Cubby__Write *write = submission->event->write;
    if (submission->contested)
        conflict_handle(trust, submission->contested, submission->event,
                        submission->author->for_contributor);
    else if (submission->stored && submission->author->shares &&
             maker_of(write->made_by) == MADE_BY_CLIENT &&
             result_kind_of(write->kind) != KIND_POINTER)
        audit_queue_sample(trust, submission->event->serial,
                           *write->origin ? write->origin : write->id);
    return true;
}

static bool copy_from_upstream(struct trust *trust, const struct digest *action,
                               struct arena *arena, struct error *err)
{
    struct author author = {"upstream", "", true, .source = MADE_BY_UPSTREAM};
    struct submission submission = {
        .trust = trust, .arena = arena, .action = action, .author = &author};
    struct bucket_copy copy;
    if (trust->ns->bucket.remote) {
        submission.result = bucket_copy_get(trust, action, arena, &copy, err);
        submission.author = &copy.author;
        submission.copy = &copy;
    } else {
        submission.result =
            transfer_get_entry(&trust->ns->upstream, action, arena, &copy.entry, err);
    }
    return submission.result && admit(&submission, err);
}

static bool suits(const struct stored *found, const struct reader *reader)
{
    return found->record && !found->quarantined &&
           !(reader->no_clients && found->record->source == CUBBY__RECORD__SOURCE__CLIENT);
}

Reapi__ActionResult *results_get(struct trust *trust, const struct digest *action,
                                 const struct reader *reader, struct arena *arena,
                                 struct error *err)
{
    struct entry_key shared = {action->hash, SHARED_SCOPE};
    struct stored found = look(trust, shared, true, arena);
    if (reader->scope && (!suits(&found, reader) || is_note(found.result))) {
        struct stored own = look(
            trust, (struct entry_key){action->hash, own_scope(arena, reader->scope)}, true, arena);
        found = suits(&own, reader) ? own : found;
    }
    if (!found.record && namespace_has_upstream(trust->ns) && !reader->anonymous) {
        if (copy_from_upstream(trust, action, arena, err))
            found = look(trust, shared, true, arena);
        else if (err->code != ERR_NOT_FOUND && !namespace_tolerates(trust->ns, err))
            return NULL;
    }
    if (!suits(&found, reader)) {
        error_set(err, ERR_NOT_FOUND, "no result for this action");
        return NULL;
    }
    if (entry_kind_of(found.result) <= LOCAL__KIND__KIND_RESULT)
        provenance_note_fetch(trust, found.record->id, reader);
    return found.result;
}

/* `key` is the cache key in hex, if it is known. */
static bool put_in_service(struct namespace *ns, const struct wait_limit *wait,
                           struct outgoing_entry entry, const char *key, struct error *err)
{
    struct digest digest;
    entry.key = key && digest_parse(&digest, bytes_of(key), 0, NULL) ? digest.hash : NULL;
    /* Some services take results from their own workers only, and do not say so beforehand. */
    return transfer_put_entry(&(struct transfer){ns->upstream.remote, ns->store, *wait}, &entry,
                              err) ||
           err->code == ERR_DENIED;
}

static void note_not_shared(struct namespace *ns, const struct error *cause)
{
    LOG_WARN("upstream_upload_failed", "namespace", ns->name, "cause", cause->message);
    metrics_add(ns->metrics, METRIC_UPSTREAM_UPLOADS_FAILED, 1);
}

bool results_send_queued(struct trust *trust, const struct digest *action,
                         const struct wait_limit *wait, struct error *err)
{
    AUTO(arena) arena = {0};
    struct namespace *ns = trust->ns;
    uint64_t cursor = bucket_upstream_cursor(trust);
    struct stored found =
        look(trust, (struct entry_key){action->hash, SHARED_SCOPE}, false, &arena);
    const Cubby__Event *event =
        found.record ? results_holder(trust, digest_hex(action).text, &arena) : NULL;
    if (!found.record ||
        (!is_note(found.result) && !(event && text_equal(event->write->id, found.record->id))))
        return true;
    if (found.quarantined)
        return FAIL(err, ERR_CONFLICT, "it is quarantined");
    struct outgoing_entry entry = {*action, .result = found.result};
    if (!transfer_result_down(&ns->upstream, found.result, &arena, &entry.blobs, err))
        return false;
    if (ns->bucket.remote)
        return bucket_upstream_put(trust, wait, entry, event ? event->write : NULL, cursor, err);
    if (put_in_service(ns, wait, entry, event ? event->write->key : NULL, err))
        return true;
    if (err->code == ERR_UNAVAILABLE || err->code == ERR_CANCELLED)
        return false;
    note_not_shared(ns, err);
    return true;
}

/* False if the result has to wait in the queue. */
static bool put_in_bucket(const struct submission *submission, struct outgoing_entry entry,
                          uint64_t cursor)
{
    struct error err = {0};
    uint64_t size = 0;
    EACH (blob, &entry.blobs)
        size += blob->size;
    return size <= MAX_WRITTEN_THROUGH &&
           bucket_upstream_put(submission->trust, &submission->trust->ns->bucket.wait, entry,
                               submission->event ? submission->event->write : NULL, cursor, &err);
}

bool results_put(struct trust *trust, const struct digest *action, Reapi__ActionResult *result,
                 const struct author *author, struct error *err)
{
    AUTO(arena) arena = {0};
    struct namespace *ns = trust->ns;
    struct submission submission = {trust, &arena, action, author, .result = result};
    uint64_t cursor = ns->bucket.remote ? bucket_upstream_cursor(trust) : 0;
    if (!admit(&submission, err))
        return false;
    if (!namespace_has_upstream(ns) || !author->shares || author->keeps_here ||
        !(submission.stored || submission.agreed) || author->source == MADE_BY_UPSTREAM)
        return true;
    struct outgoing_entry entry = {*action, .result = result, .blobs = submission.blobs};
    if (ns->bucket.remote ? put_in_bucket(&submission, entry, cursor)
                          : put_in_service(ns, &ns->upstream.wait, entry,
                                           submission.claims ? submission.claims->key : NULL, err))
        return true;
    if (!ns->bucket.remote && !namespace_tolerates(ns, err))
        return false;
    struct error problem = {0};
    if (!upstream_queue_add(&ns->queue, action, &problem))
        note_not_shared(ns, &problem);
    return true;
}
