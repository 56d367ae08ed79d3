/* The method Act: the remedies, and their previews. */
#include "server/admin/methods.h"

#include "proto/entry/selection.h"
#include "server/trust/decisions.h"
#include "server/trust/exposure.h"

#include <inttypes.h>
#include <string.h>

/* For a target, these are the readers that the target's own page shows, or its object's. */
static void add_readers(struct admin_call *call, const struct reach *reach)
{
    Cubby__ActResponse *reply = call->reply;
    Cubby__Exposure exposure = CUBBY__EXPOSURE__INIT;
    AUTO(result_set) results = {0};
    bool has_target = selection_has_target(reach->decision->selection);
    for (size_t i = 0; has_target && i < reach->selected; i++) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            ledger_get(call->trust->ledger, reach->results.members.items[i].serial, &arena);
        if (!event)
            continue;
        exposure_add_write(&results, call->trust, event);
        if (reach->decision->whole_compile)
            exposure_add_write(&results, call->trust, compile_head(call->trust, event, &arena));
    }
    for (size_t i = 0; !has_target && i < reach_count(reach); i++)
        result_set_add(&results, *reach_at(reach, i));
    view_readers(call, &results, 0, &exposure);
    reply->readers = exposure.readers;
    reply->n_readers = exposure.n_readers;
    reply->reader_count = exposure.reader_count;
}

struct equal_search {
    struct admin_call *call;
    const struct reach *reach;
    const struct result_ref *ref;
};

/* Those that had been revoked before do not change. */
static bool add_equal_write(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    const struct equal_search *search = context;
    Cubby__ActResponse *reply = search->call->reply;
    const char *owner = write_owner(event->write);
    const struct result_ref *own =
        *owner ? result_set_find(&search->reach->results, search->ref->id, owner) : NULL;
    if (event->serial != search->ref->serial && !(own && own->taken) &&
        event->serial > search->ref->revoked_before)
        MESSAGE_ADD(search->call->arena, reply, equal_writes, view_entry(search->call, event));
    return reply->n_equal_writes < MAX_LISTED;
}

static void add_equal_writes(struct admin_call *call, const struct reach *reach)
{
    const Cubby__ActResponse *reply = call->reply;
    for (size_t i = 0;
         i < reach_count(reach) && i < MAX_LISTED && reply->n_equal_writes < MAX_LISTED; i++) {
        const struct result_ref *ref = reach_at(reach, i);
        if (!*ref->owner)
            ledger_walk(call->trust->ledger, &(struct ledger_query){WRITES_BY_ID, .term = ref->id},
                        add_equal_write, &(struct equal_search){call, reach, ref});
    }
}

static void describe_reach(struct admin_call *call, const struct reach *reach)
{
    Cubby__ActResponse *reply = call->reply;
    reply->preview = (char *)reach_digest(reach, call->arena);
    reply->count = reach->named.count;
    reply->derived = reach->derived.count;
    for (size_t i = 0; i < reach_count(reach); i++)
        view_list(call, reach_at(reach, i), &reply->entries, &reply->n_entries);
    add_equal_writes(call, reach);
    reply->released_count = reach_count(reach->freed);
    for (size_t i = 0; i < reply->released_count; i++)
        view_list(call, reach_at(reach->freed, i), &reply->released, &reply->n_released);
    reply->disproved_count = reach->disproved.count;
    EACH (place, &reach->disproved)
        view_list(call, &reach->results.members.items[*place], &reply->disproved,
                  &reply->n_disproved);
    add_readers(call, reach);
}

static bool change_standing(struct admin_call *call, struct decision *decision, struct error *err)
{
    AUTO(reach) reach = {0};
    const Cubby__Selection *selection = decision->selection;
    bool has_target = selection_has_target(selection);
    decision->with_ancestors = has_target;
    if (!*decision->subject)
        return FAIL(err, ERR_INVALID, "name a key, a writer, a time window or a fingerprint part");
    if (!has_target && decision->verb != VERB_REVOKE)
        return FAIL(err, ERR_INVALID, "%s needs a key", verb_name(decision->verb));
    if (*selection->writer &&
        !ledger_latest(call->trust->ledger, WRITES_BY_WRITER, selection->writer, call->arena))
        return FAIL(err, ERR_NOT_FOUND, "the ledger has nothing that '%s' wrote",
                    selection->writer);
    if (!decision_make(call->trust, decision, &reach, err))
        return false;
    describe_reach(call, &reach);
    return true;
}

/* A rebuild revokes each of them that it contradicts, whoever wrote it. */
static void add_steps_at_stake(struct admin_call *call, const Cubby__Event *event)
{
    Cubby__ActResponse *reply = call->reply;
    AUTO(result_set) line = {0};
    result_set_add_write(&line, event);
    result_set_add_ancestors(&line, call->trust, 0);
    for (size_t i = 1; i < line.members.count; i++)
        view_list(call, &line.members.items[i], &reply->steps, &reply->n_steps);
}

static bool queue_audit(struct admin_call *call, struct decision *decision, struct error *err)
{
    Cubby__ActResponse *reply = call->reply;
    const Cubby__Selection *selection = decision->selection;
    const Cubby__Event *event = view_find(call, selection->target, selection->serial, NULL, err);
    if (!event || !executor_check(call->executor, err))
        return false;
    if (decision->whole_compile || result_kind_of(event->write->kind) == KIND_POINTER)
        event = compile_head(call->trust, event, call->arena);
    decision->write = event;
    Cubby__Entry *entry = view_entry(call, event);
    struct audit_request request = {.trust = call->trust,
                                    .write = event->serial,
                                    .report = entry->report,
                                    .urgent = true,
                                    .install = decision->verb == VERB_REBUILD};
    if (result_kind_of(event->write->kind) == KIND_POINTER)
        return FAIL(err, ERR_INVALID,
                    "that key holds a list of inputs, which has nothing to rebuild");
    if (request.install && placement_of(event->write->placed) == PLACED_OWN)
        return FAIL(err, ERR_INVALID, "a contributor's own result is not rebuilt for others");
    reply->count = 1;
    MESSAGE_ADD(call->arena, reply, entries, entry);
    if (request.install)
        add_steps_at_stake(call, event);
    return decision->dry_run || (decision_log(call->trust, decision, err) &&
                                 (audit_queue_add(&call->trust->set->audits, &request) ||
                                  FAIL(err, ERR_LIMIT, "too many audits are waiting")));
}

static bool resolve(struct admin_call *call, struct decision *decision, struct error *err)
{
    if (!*decision->note || decision->dry_run)
        return FAIL(err, ERR_INVALID, "resolving needs a note, and has no dry run");
    decision->subject = arena_printf(call->arena, "report %" PRIu64, decision->report);
    ((Cubby__ActResponse *)call->reply)->count = 1;
    return reports_resolve(call->trust, decision->report, decision->actor, decision->note, err) &&
           decision_log(call->trust, decision, err);
}

bool admin_act(struct admin_call *call, struct error *err)
{
    static bool (*const handlers[])(struct admin_call *, struct decision *, struct error *) = {
        [VERB_QUARANTINE] = change_standing, [VERB_RELEASE] = change_standing,
        [VERB_REVOKE] = change_standing,     [VERB_AUDIT] = queue_audit,
        [VERB_REBUILD] = queue_audit,        [VERB_RESOLVE] = resolve};
    const Cubby__ActRequest *request = call->message;
    Cubby__Selection none = CUBBY__SELECTION__INIT;
    struct decision decision = {verb_of(request->verb),
                                .actor = call->caller->name,
                                .peer = call->peer,
                                .note = note_is_blank(request->note) ? "" : request->note,
                                .report = request->report,
                                .whole_compile = request->whole_compile,
                                .confirm = *request->confirm ? request->confirm : NULL,
                                .override_audit = request->override_audit,
                                .dry_run = request->dry_run,
                                .selection = request->selection ? request->selection : &none};
    decision.subject = selection_text(call->arena, decision.selection);
    ((Cubby__ActResponse *)call->reply)->dry_run = request->dry_run;
    if (strlen(decision.note) > MAX_NOTE || strlen(decision.subject) > MAX_NOTE)
        return FAIL(err, ERR_INVALID, "a note or a selection may have %d bytes at most", MAX_NOTE);
    if (decision.verb >= COUNT(handlers) || !handlers[decision.verb])
        return FAIL(err, ERR_INVALID, "there is no action '%s'", request->verb);
    return override_check(request, err) && handlers[decision.verb](call, &decision, err);
}
