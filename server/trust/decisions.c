#include "server/trust/decisions.h"

#include "common/log.h"
#include "common/text.h"
#include "proto/entry/selection.h"
#include "proto/wire/message.h"

enum {
    IDS_PER_EVENT = 5000,
    FEW_WRITES = 32, /* Catching up with so many is left until writes are paused. */
    MAX_ROUNDS = 16,
};

static char *or_empty(const char *text)
{
    return (char *)(text ? text : "");
}

static Cubby__Decision line_of(const struct decision *decision)
{
    Cubby__Decision line = CUBBY__DECISION__INIT;
    line.actor = (char *)(decision->actor ? decision->actor : SERVER_ACTOR);
    line.peer = or_empty(decision->peer);
    line.verb = verb_name(decision->verb);
    line.subject = !decision->subject && decision->write ? decision->write->write->key
                                                         : or_empty(decision->subject);
    line.note = or_empty(decision->note);
    line.report = decision->report;
    line.proven = decision->proven;
    return line;
}

static bool append(struct trust *trust, Cubby__Decision *line, struct error *err)
{
    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = line;
    if (!ledger_append(trust->ledger, &event, err))
        return false;
    quarantine_apply(&trust->quarantine, &event);
    AUTO_FREE char *count = xprintf("%zu", line->n_ids);
    LOG_INFO("decision", "namespace", trust->ns->name, "verb", line->verb, "actor", line->actor,
             "subject", line->subject, "results", count);
    return true;
}

bool decision_log(struct trust *trust, const struct decision *decision, struct error *err)
{
    Cubby__Decision line = line_of(decision);
    char *owner = "";
    if (decision->write) {
        line.ids = &decision->write->write->id;
        line.owners = &owner;
        line.n_ids = line.n_owners = line.selected = 1;
    }
    HOLD(&trust->deciding);
    return append(trust, &line, err);
}

/* Derived results first: after a crash in between, the same decision finds the rest. */
static bool append_reach(const struct decision *decision, const struct reach *reach,
                         struct error *err)
{
    for (size_t end = reach_count(reach); end;) {
        AUTO(arena) arena = {0};
        Cubby__Decision line = line_of(decision);
        size_t start = (end - 1) / IDS_PER_EVENT * IDS_PER_EVENT;
        line.overrides_audit = reach->disproved.count > 0;
        for (size_t i = start; i < end; i++) {
            const struct result_ref *ref = reach_at(reach, i);
            MESSAGE_ADD(&arena, &line, ids, (char *)ref->id);
            MESSAGE_ADD(&arena, &line, owners, (char *)ref->owner);
            line.selected += ref->named;
        }
        if (!append(reach->trust, &line, err))
            return false;
        end = start;
    }
    return true;
}

static bool append_all(const struct reach *reach, struct error *err)
{
    const struct decision *decision = reach->decision;
    Cubby__Decision empty = line_of(decision);
    if (!reach_count(reach))
        return !decision->selection || append(reach->trust, &empty, err);
    struct decision release = {VERB_RELEASE, "the result that it contradicted is revoked",
                               decision->report, .subject = empty.subject};
    return append_reach(decision, reach, err) &&
           (!reach->freed || append_reach(&release, reach->freed, err));
}

static bool fail_unconfirmed(const struct reach *reach, struct error *err)
{
    return preview_fail(reach_count(reach), err);
}

/* Takes in the last writes, and from then on keeps out whatever is built from the reach. Only this
 * pauses writes, and its work does not grow with the reach. */
static bool close_reach(struct reach *reach, struct error *err)
{
    struct trust *trust = reach->trust;
    size_t confirmed = reach_count(reach);
    for (int round = 0; round < MAX_ROUNDS && reach_catch_up(reach) > FEW_WRITES; round++) {
    }
    pthread_rwlock_wrlock(&trust->admitting);
    reach_catch_up(reach);
    bool holds = !reach->decision->confirm || reach_count(reach) == confirmed;
    trust->withdrawing = holds ? &reach->results : NULL;
    pthread_rwlock_unlock(&trust->admitting);
    return holds || fail_unconfirmed(reach, err);
}

static bool withdraw(struct reach *reach, struct error *err)
{
    struct trust *trust = reach->trust;
    bool made = close_reach(reach, err) && append_all(reach, err);
    pthread_rwlock_wrlock(&trust->admitting);
    trust->withdrawing = NULL;
    pthread_rwlock_unlock(&trust->admitting);
    return made;
}

static bool check_override(const struct reach *reach, struct error *err)
{
    if (!reach->disproved.count || reach->decision->override_audit)
        return true;
    return FAIL(
        err, ERR_FAILED,
        "nothing was released: that would serve the result %.12s, which an audit has "
        "disproved. Revoke it, or release it with an override (--override-audit) and a note",
        reach->results.members.items[reach->disproved.items[0]].id);
}

bool decision_make(struct trust *trust, const struct decision *decision, struct reach *reach,
                   struct error *err)
{
    if (!reach_find(reach, trust, decision, err))
        return false;
    if (decision->dry_run) {
        reach_weigh(reach);
        return true;
    }
    AUTO(arena) arena = {0};
    HOLD(&trust->deciding);
    reach_weigh(reach);
    if (decision->confirm && !text_equal(decision->confirm, reach_digest(reach, &arena)))
        return fail_unconfirmed(reach, err);
    /* Nothing that is built from a result gets in during its quarantine, so a release is whole. */
    return decision->verb == VERB_RELEASE ? check_override(reach, err) && append_all(reach, err)
                                          : withdraw(reach, err);
}

void decision_enforce(struct trust *trust, const struct decision *decision)
{
    AUTO(reach) reach = {0};
    struct error err = {0};
    if (!decision_make(trust, decision, &reach, &err))
        LOG_ERROR("decision_failed", "verb", verb_name(decision->verb), "cause", err.message);
}
