#include "server/trust/decisions.h"

#include "common/log.h"
#include "common/text.h"
#include "proto/wire/message.h"
#include "server/trust/results.h"

enum {
    IDS_PER_EVENT = 5000
};

static char *or_empty(const char *text)
{
    return (char *)(text ? text : "");
}

static bool append(struct namespace *ns, const struct order *order, const struct member *members,
                   size_t count, size_t named, struct error *err)
{
    AUTO(arena) arena = {0};
    Cubby__Decision decision = CUBBY__DECISION__INIT;
    decision.actor = or_empty(order->actor);
    decision.peer = or_empty(order->peer);
    decision.verb = or_empty(order->verb);
    decision.subject =
        !order->subject && order->write ? order->write->write->key : or_empty(order->subject);
    decision.note = or_empty(order->note);
    decision.report = order->report;
    decision.proven = order->proven;
    decision.selected = (uint32_t)(named < count ? named : count);
    for (size_t i = 0; i < count; i++) {
        MESSAGE_ADD(&arena, &decision, ids, (char *)members[i].id);
        MESSAGE_ADD(&arena, &decision, owners, (char *)members[i].owner);
    }

    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = &decision;
    if (!ledger_append(ns->trust->ledger, &event, err))
        return false;
    holds_apply(&ns->trust->holds, &event);
    LOG_INFO("decision", "namespace", ns->name, "verb", decision.verb, "actor", decision.actor,
             "subject", decision.subject, "results", arena_printf(&arena, "%zu", count));
    return true;
}

bool decision_log(struct namespace *ns, const struct order *order, struct error *err)
{
    struct member member = {order->write ? order->write->write->id : NULL, 0, ""};
    size_t count = order->write != NULL;
    pthread_rwlock_wrlock(&ns->trust->deciding);
    bool logged = append(ns, order, &member, count, count, err);
    pthread_rwlock_unlock(&ns->trust->deciding);
    return logged;
}

struct choice {
    const struct order *order;
    struct lineage *chosen;
    struct lineage vouched; /* Those that somebody other than a contributor wrote too. */
};

static void choice_release(struct choice *choice)
{
    lineage_release(&choice->vouched);
}

/* Agreeing with a stored result, or rebuilding it, is no reason to withdraw it. */
static bool choose(void *context, const Cubby__Event *event)
{
    struct choice *choice = context;
    const Cubby__Write *write = event->write;
    const Cubby__Selection *selection = choice->order->selection;
    if (*selection->target
            ? text_equal(write->placed, "rival") && text_equal(write->made_by, "rebuild")
            : text_equal(write->placed, "same"))
        return true;
    /* A target means the result, whoever has it. */
    bool everyones = *selection->target && !*selection->writer;
    if (!everyones || text_equal(choice->order->verb, "release"))
        lineage_add_write(choice->chosen, event);
    if (!everyones)
        return true;
    lineage_add(choice->chosen, (struct member){write->id, event->serial, ""});
    /* The write that stands for it says what it was built from. A contributor's is the last
     * choice. */
    struct member *member = (struct member *)lineage_find(choice->chosen, write->id, "");
    if (!*write_owner(write) && !lineage_find(&choice->vouched, write->id, "")) {
        member->serial = event->serial;
        lineage_add_write(&choice->vouched, event);
    }
    return true;
}

static bool has_quarantined_parent(struct namespace *ns, const struct member *member,
                                   const struct lineage *released)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_get(ns->trust->ledger, member->serial, &arena);
    for (size_t i = 0; event && i < event->write->n_parents; i++) {
        const char *parent = event->write->parents[i];
        for (const char *const *owner = LIST("", member->owner); *owner; owner++)
            if (holds_in(&ns->trust->holds, parent, *owner).quarantined &&
                !lineage_find(released, parent, *owner))
                return true;
    }
    return false;
}

static bool changes(struct namespace *ns, const struct order *order, const struct member *member,
                    bool named, const struct lineage *so_far)
{
    struct hold hold = holds_in(&ns->trust->holds, member->id, member->owner);
    if (text_equal(order->verb, "release"))
        return hold.quarantined &&
               (named || (!hold.named && !has_quarantined_parent(ns, member, so_far)));
    if (text_equal(order->verb, "revoke"))
        return hold.quarantined || !hold_revokes(&hold, member->serial);
    if (!hold.quarantined)
        return !hold_revokes(&hold, member->serial);
    return named && (!hold.named || (order->proven && !hold.proven));
}

static bool find_affected(struct namespace *ns, const struct order *order, struct lineage *affected,
                          size_t *named, struct error *err)
{
    AUTO(lineage) all = {0};
    AUTO(choice) choice = {.order = order, .chosen = &all};
    if (order->write)
        lineage_add_write(&all, order->write);
    else if (!writes_select(ns, order->selection, 0, choose, &choice, err))
        return false;
    if (order->with_ancestors)
        lineage_add_ancestors(&all, ns);
    size_t chosen = all.members.count;
    lineage_add_derived(&all, ns);

    for (size_t i = 0; i < chosen; i++)
        if (changes(ns, order, &all.members.items[i], true, affected))
            lineage_add(affected, all.members.items[i]);
    *named = affected->members.count;

    /* Releasing one result can free another that came earlier in the list. */
    for (size_t before = SIZE_MAX; before != affected->members.count;) {
        before = affected->members.count;
        for (const struct member *member = all.members.items + chosen;
             member < all.members.items + all.members.count; member++)
            if (!lineage_find(affected, member->id, member->owner) &&
                changes(ns, order, member, false, affected))
                lineage_add(affected, *member);
    }
    return true;
}

static bool append_all(struct namespace *ns, const struct order *order,
                       const struct lineage *affected, size_t named, struct error *err)
{
    size_t count = affected->members.count;
    if (!count && order->selection)
        return append(ns, order, NULL, 0, 0, err);
    /* Derived results first: after a crash in between, the same order finds the rest. */
    for (size_t end = count; end;) {
        size_t start = (end - 1) / IDS_PER_EVENT * IDS_PER_EVENT;
        if (!append(ns, order, affected->members.items + start, end - start,
                    named > start ? named - start : 0, err))
            return false;
        end = start;
    }
    return true;
}

struct rivalry {
    struct holds *holds;
    struct lineage *freed;
};

static bool add_rival(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    const struct rivalry *rivalry = context;
    struct hold hold = holds_on(rivalry->holds, event->write);
    if (text_equal(event->write->placed, "rival") && hold.quarantined && hold.named && !hold.proven)
        lineage_add_write(rivalry->freed, event);
    return true;
}

/* A rival is held for contradicting a result. Once that one is revoked, it may be written again. */
static bool free_rivals(struct namespace *ns, const struct order *order,
                        const struct lineage *revoked, struct error *err)
{
    struct trust *trust = ns->trust;
    AUTO(lineage) rivals = {0};
    EACH (member, &revoked->members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            !*member->owner && holds_in(&trust->holds, member->id, "").report
                ? ledger_get(trust->ledger, member->serial, &arena)
                : NULL;
        if (event && !results_holder(ns, event->write->action, &arena))
            ledger_walk(trust->ledger,
                        &(struct ledger_query){WRITES_BY_ACTION, .term = event->write->action},
                        add_rival, &(struct rivalry){&trust->holds, &rivals});
    }
    EACH (member, &rivals.members) {
        AUTO(arena) arena = {0};
        AUTO(lineage) freed = {0};
        size_t named = 0;
        struct order release = {.verb = "release",
                                .actor = SERVER_ACTOR,
                                .note = "the result that it contradicted is revoked",
                                .report = order->report,
                                .write = ledger_get(trust->ledger, member->serial, &arena)};
        if (release.write && !(find_affected(ns, &release, &freed, &named, err) &&
                               append_all(ns, &release, &freed, named, err)))
            return false;
    }
    return true;
}

bool decision_make(struct namespace *ns, const struct order *order, struct lineage *affected,
                   size_t *named, struct error *err)
{
    if (order->dry_run)
        return find_affected(ns, order, affected, named, err);
    pthread_rwlock_wrlock(&ns->trust->deciding);
    bool made = find_affected(ns, order, affected, named, err) &&
                append_all(ns, order, affected, *named, err) &&
                (!text_equal(order->verb, "revoke") || free_rivals(ns, order, affected, err));
    pthread_rwlock_unlock(&ns->trust->deciding);
    return made;
}

void decision_enforce(struct namespace *ns, const struct order *order)
{
    AUTO(lineage) affected = {0};
    struct error err = {0};
    size_t named = 0;
    if (!decision_make(ns, order, &affected, &named, &err))
        LOG_ERROR("decision_failed", "verb", order->verb, "cause", err.message);
}
