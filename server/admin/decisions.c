/* The remedies, and the log that they are written to. */
#include "server/admin/methods.h"

#include "proto/entry/selection.h"
#include "server/trust/decisions.h"

#include <inttypes.h>
#include <string.h>

enum {
    LOG_PAGE_BYTES = 2 << 20
};

static bool change_standing(struct admin_call *call, struct decision *decision, struct error *err)
{
    Cubby__ActResponse *reply = call->reply;
    Cubby__Exposure exposure = CUBBY__EXPOSURE__INIT;
    AUTO(result_set) affected = {0};
    size_t named = 0;
    const Cubby__Selection *selection = decision->selection;
    decision->with_ancestors = *selection->target && !*selection->writer;
    if (!*decision->subject)
        return FAIL(err, ERR_INVALID, "name a key, a writer, a time window or a fingerprint part");
    if (!*selection->target && decision->verb != VERB_REVOKE)
        return FAIL(err, ERR_INVALID, "%s needs a key", verb_name(decision->verb));
    if (*selection->writer &&
        !ledger_latest(call->trust->ledger, WRITES_BY_WRITER, selection->writer, call->arena))
        return FAIL(err, ERR_NOT_FOUND, "the ledger has nothing that '%s' wrote",
                    selection->writer);
    if (!decision_make(call->trust, decision, &affected, &named, err))
        return false;

    reply->count = named;
    reply->derived = affected.members.count - named;
    reply->entries = view_entries(call, &affected, 0, &reply->n_entries);
    view_readers(call, &affected, &exposure);
    reply->readers = exposure.readers;
    reply->n_readers = exposure.n_readers;
    reply->reader_count = exposure.reader_count;
    return true;
}

static bool queue_audit(struct admin_call *call, struct decision *decision, struct error *err)
{
    Cubby__ActResponse *reply = call->reply;
    const Cubby__Event *event = decision->write =
        view_find(call, decision->selection->target, NULL, err);
    if (!event || !executor_check(call->executor, err))
        return false;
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
                                .note = request->note,
                                .report = request->report,
                                .dry_run = request->dry_run,
                                .selection = request->selection ? request->selection : &none};
    decision.subject = selection_text(call->arena, decision.selection);
    ((Cubby__ActResponse *)call->reply)->dry_run = request->dry_run;
    if (strlen(decision.note) > MAX_NOTE || strlen(decision.subject) > MAX_NOTE)
        return FAIL(err, ERR_INVALID, "a note or a selection may have %d bytes at most", MAX_NOTE);
    if (decision.verb >= COUNT(handlers) || !handlers[decision.verb])
        return FAIL(err, ERR_INVALID, "there is no action '%s'", request->verb);
    return handlers[decision.verb](call, &decision, err);
}

struct log_page {
    struct admin_call *call;
    size_t bytes;
    uint64_t last;
};

static bool add_line(void *context, const Cubby__Event *event, struct bytes packed)
{
    struct log_page *page = context;
    struct admin_call *call = page->call;
    const Cubby__LogRequest *request = call->message;
    Cubby__LogResponse *reply = call->reply;
    if (reply->n_events == page_size(request->limit) || page->bytes > LOG_PAGE_BYTES) {
        reply->next = page->last;
        return false;
    }
    packed.data = arena_copy(call->arena, packed.data, packed.size);
    MESSAGE_ADD(call->arena, reply, events, field_of(packed));
    page->bytes += packed.size;
    page->last = event->serial;
    return true;
}

bool admin_log(struct admin_call *call, struct error *err)
{
    (void)err;
    const Cubby__LogRequest *request = call->message;
    ledger_walk(call->trust->ledger, &(struct ledger_query){DECISIONS, .before = request->before},
                add_line, &(struct log_page){.call = call});
    return true;
}
