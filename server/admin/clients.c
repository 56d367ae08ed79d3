/* The methods for local daemons: Sync and Dispute. */
#include "server/admin/methods.h"

#include "common/clock.h"
#include "common/text.h"
#include "server/trust/chance.h"
#include "server/trust/decisions.h"

#include <string.h>

enum {
    IDS_PER_REPLY = 20000,
    MAX_SOURCES = 512
};

static bool add_withdrawn(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    struct inquiry *inquiry = context;
    Cubby__SyncResponse *reply = inquiry->reply;
    if (event->what_case != CUBBY__EVENT__WHAT_DECISION)
        return true;
    if ((reply->more = reply->n_withdrawn >= IDS_PER_REPLY))
        return false;
    const Cubby__Decision *decision = event->decision;
    reply->withdraw_all |= text_equal(decision->verb, "revoke_all");
    for (size_t i = 0;
         i < decision->n_ids && text_matches(decision->verb, LIST("quarantine", "revoke")); i++)
        if (!*decision_owner(decision, i) ||
            text_equal(decision_owner(decision, i), inquiry->caller->name))
            MESSAGE_ADD(inquiry->arena, reply, withdrawn,
                        arena_strdup(inquiry->arena, decision->ids[i]));
    reply->cursor = event->serial;
    return true;
}

bool admin_sync(struct inquiry *inquiry, struct error *err)
{
    (void)err;
    const Cubby__SyncRequest *request = inquiry->message;
    Cubby__SyncResponse *reply = inquiry->reply;
    struct trust *trust = inquiry->ns->trust;
    enum venue venue = inquiry->service->executor.venue;
    const char *name = inquiry->caller->name;
    if (request->usage)
        figures_add_client(
            &trust->figures, request->usage,
            inquiry->host ? arena_printf(inquiry->arena, "%s on %s", name, inquiry->host) : name);
    reply->ledger = (char *)ledger_name(trust->ledger);
    reply->wants_replays = trust->oversight->audits.served && inquiry->caller->role >= ROLE_TRUSTED;
    reply->own_workers =
        (venue == VENUE_WORKERS || venue == VENUE_EXECUTORS) && !inquiry->ns->upstream.remote;

    /* A caller that is new here holds nothing from before it came. */
    int64_t now_ms = clock_wall_ms();
    struct ledger_query query = {DECISIONS, .oldest_first = true};
    if (text_equal(request->ledger, reply->ledger))
        query.after = request->cursor;
    else if (!*request->ledger && request->age_ms < (uint64_t)now_ms)
        query.since_ms = now_ms - (int64_t)request->age_ms;
    uint64_t latest = holds_latest(&trust->holds);
    query.before = latest + 1;
    if (latest > query.after)
        ledger_walk(trust->ledger, &query, add_withdrawn, inquiry);
    if (!reply->more)
        reply->cursor = latest > query.after ? latest : query.after;
    return true;
}

bool admin_dispute(struct inquiry *inquiry, struct error *err)
{
    const Cubby__DisputeRequest *request = inquiry->message;
    Cubby__DisputeResponse *reply = inquiry->reply;
    const char *by = inquiry->caller->name,
               *target = *request->id ? request->id : request->file_hash;
    bool verify = text_equal(request->trigger, "verify");
    if ((!verify && !text_equal(request->trigger, "developer")) ||
        strlen(request->note) > MAX_NOTE || strlen(target) != HASH_HEX_SIZE)
        return FAIL(err, ERR_INVALID,
                    "a dispute needs a hash, a known trigger, and a note of %d bytes at most",
                    MAX_NOTE);
    struct strings sources = {(const char **)request->sources,
                              request->n_sources < MAX_SOURCES ? request->n_sources : MAX_SOURCES,
                              0};
    const Cubby__Event *event = view_find_disputed(inquiry, target, &sources, err);
    if (!event)
        return false;
    const Cubby__Write *write = event->write;
    if (text_equal(write->kind, "pointer"))
        return FAIL(err, ERR_NOT_FOUND, "the ledger has no key, id or file %s", target);

    struct finding finding = {
        .trigger = request->trigger,
        .by = by,
        .detail = arena_printf(inquiry->arena,
                               verify ? "%s compiled the key %.12s again, with another result%s%s"
                                      : "%s doubts the result of the key %.12s%s%s",
                               by, write->key, *request->note ? ": " : "", request->note),
        .served = event,
        .hearsay = inquiry->caller->role < ROLE_TRUSTED,
        .wants_audit = true,
    };
    struct other_compile other = {
        {(const char **)request->varying_actions,
         request->n_varying_actions < MAX_SOURCES ? request->n_varying_actions : MAX_SOURCES, 0},
        sources};
    if ((reply->by_chance = verify && chance_explains(inquiry->ns, write, &other))) {
        reply->report = chance_follow_up(inquiry->ns, &finding);
        return true;
    }
    if (!(reply->report = reports_note(inquiry->ns, &finding)))
        return FAIL(
            err, ERR_LIMIT,
            "no report was opened: %s has too many open ones, or the ledger cannot be written", by);
    /* A developer doubts the whole object. Verification compares each step by itself. */
    if (!finding.hearsay)
        decision_enforce(inquiry->ns, &(struct order){.verb = "quarantine",
                                                      .actor = SERVER_ACTOR,
                                                      .note = finding.detail,
                                                      .report = reply->report,
                                                      .write = event,
                                                      .with_ancestors = !verify});
    reply->quarantined = holds_on(&inquiry->ns->trust->holds, write).quarantined;

    AUTO(lineage) doubted = {0};
    lineage_add_write(&doubted, event);
    if (!verify)
        lineage_add_ancestors(&doubted, inquiry->ns);
    EACH (member, &doubted.members)
        MESSAGE_ADD(inquiry->arena, reply, ids, arena_strdup(inquiry->arena, member->id));
    return true;
}
