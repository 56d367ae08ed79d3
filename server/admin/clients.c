/* The methods for local daemons: Sync and Dispute. */
#include "server/admin/methods.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/entry/selection.h"
#include "server/trust/decisions.h"
#include "server/trust/nondeterminism.h"

#include <string.h>

enum {
    IDS_PER_REPLY = 20000,
    MAX_SOURCES = 512,
    MAX_LEAD_MS = 60 * 1000, /* By which the ledger's dates can be ahead of the clock. */
};

static bool add_withdrawn(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct admin_call *call = context;
    Cubby__SyncResponse *reply = call->reply;
    if (event->what_case != CUBBY__EVENT__WHAT_DECISION)
        return true;
    if ((reply->more = reply->n_withdrawn >= IDS_PER_REPLY))
        return false;
    const Cubby__Decision *decision = event->decision;
    enum verb verb = verb_of(decision->verb);
    reply->withdraw_all |= verb == VERB_REVOKE_ALL;
    for (size_t i = 0; i < decision->n_ids && (verb == VERB_QUARANTINE || verb == VERB_REVOKE); i++)
        if (!*decision_owner(decision, i) ||
            text_equal(decision_owner(decision, i), call->caller->name))
            MESSAGE_ADD(call->arena, reply, withdrawn, arena_strdup(call->arena, decision->ids[i]));
    reply->cursor = event->serial;
    return true;
}

bool admin_sync(struct admin_call *call, struct error *err)
{
    (void)err;
    const Cubby__SyncRequest *request = call->message;
    Cubby__SyncResponse *reply = call->reply;
    struct trust *trust = call->trust;
    enum backend backend = call->executor->backend;
    const char *name = call->caller->name;
    if (request->usage && call->caller->role != ROLE_ANONYMOUS)
        usage_log_add_client(&trust->usage, trust->ledger, request->usage,
                             call->host ? arena_printf(call->arena, "%s on %s", name, call->host)
                                        : name);
    reply->ledger = (char *)ledger_name(trust->ledger);
    reply->wants_replays = trust->set->audits.served && call->caller->role >= ROLE_TRUSTED;
    reply->wants_builds = call->caller->role >= ROLE_READER;
    reply->own_workers = (backend == BACKEND_WORKERS || backend == BACKEND_EXECUTORS) &&
                         !trust->ns->upstream.remote && !trust->ns->bucket.remote;

    /* A caller that is new here holds nothing from before it came. */
    int64_t now_ms = clock_wall_ms();
    struct ledger_query query = {DECISIONS, .oldest_first = true};
    /* A cursor is in the future if the ledger was restored to before a jump of the clock. */
    if (text_equal(request->ledger, reply->ledger))
        query.after = ledger_time_of(trust->ledger, request->cursor) > now_ms + MAX_LEAD_MS
                          ? 0
                          : request->cursor;
    else if (!*request->ledger && request->age_ms < (uint64_t)now_ms)
        query.since_ms = ledger_ago(trust->ledger, request->age_ms);
    uint64_t latest = quarantine_latest_serial(&trust->quarantine);
    query.before = latest + 1;
    if (latest > query.after)
        ledger_walk(trust->ledger, &query, add_withdrawn, call);
    if (!reply->more)
        reply->cursor = latest > query.after ? latest : query.after;
    return true;
}

bool admin_dispute(struct admin_call *call, struct error *err)
{
    const Cubby__DisputeRequest *request = call->message;
    Cubby__DisputeResponse *reply = call->reply;
    const char *by = call->caller->name, *target = *request->id ? request->id : request->file_hash;
    enum trigger trigger = trigger_of(request->trigger);
    bool verify = trigger == TRIGGER_VERIFY;
    if ((!verify && trigger != TRIGGER_DEVELOPER) || strlen(request->note) > MAX_NOTE ||
        strlen(target) != HASH_HEX_SIZE)
        return FAIL(err, ERR_INVALID,
                    "a dispute needs a hash, a known trigger, and a note of %d bytes at most",
                    MAX_NOTE);
    struct strings sources = {(const char **)request->sources,
                              request->n_sources < MAX_SOURCES ? request->n_sources : MAX_SOURCES,
                              0};
    const Cubby__Event *event = view_find(call, target, 0, &sources, err);
    if (!event)
        return false;
    const Cubby__Write *write = event->write;
    if (result_kind_of(write->kind) == KIND_POINTER)
        return FAIL(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);

    const char *note = note_is_blank(request->note) ? "" : request->note;
    struct finding finding = {
        .trigger = trigger,
        .by = by,
        .detail = arena_printf(call->arena,
                               verify ? "%s compiled the key %.12s again, with another result%s%s"
                                      : "%s doubts the result of the key %.12s%s%s",
                               by, write->key, *note ? ": " : "", note),
        .served = event,
        .untrusted = call->caller->role < ROLE_TRUSTED,
        .wants_audit = true,
    };
    struct other_compile other = {
        {(const char **)request->varying_actions,
         request->n_varying_actions < MAX_SOURCES ? request->n_varying_actions : MAX_SOURCES, 0},
        sources};
    if ((reply->by_chance = verify && nondeterminism_explains(call->trust, write, &other))) {
        reply->report = nondeterminism_follow_up(call->trust, &finding);
        return true;
    }
    if (!(reply->report = reports_add_finding(call->trust, &finding)))
        return FAIL(
            err, ERR_LIMIT,
            "no report was opened: %s has too many open ones, or the ledger cannot be written", by);
    /* A developer doubts the whole object. Verification compares each step by itself. */
    if (!finding.untrusted)
        decision_enforce(call->trust, &(struct decision){VERB_QUARANTINE, .note = finding.detail,
                                                         .report = reply->report, .write = event,
                                                         .with_ancestors = !verify});
    reply->quarantined = quarantine_of_write(&call->trust->quarantine, write).quarantined;

    AUTO(result_set) doubted = {0};
    result_set_add_write(&doubted, event);
    if (!verify)
        result_set_add_ancestors(&doubted, call->trust, 0);
    EACH (ref, &doubted.members)
        MESSAGE_ADD(call->arena, reply, ids, arena_strdup(call->arena, ref->id));
    return true;
}
