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

static bool append(struct trust *trust, const struct decision *decision,
                   const struct result_ref *members, size_t count, size_t named, struct error *err)
{
    AUTO(arena) arena = {0};
    Cubby__Decision line = CUBBY__DECISION__INIT;
    line.actor = (char *)(decision->actor ? decision->actor : SERVER_ACTOR);
    line.peer = or_empty(decision->peer);
    line.verb = verb_name(decision->verb);
    line.subject = !decision->subject && decision->write ? decision->write->write->key
                                                         : or_empty(decision->subject);
    line.note = or_empty(decision->note);
    line.report = decision->report;
    line.proven = decision->proven;
    line.selected = (uint32_t)(named < count ? named : count);
    for (size_t i = 0; i < count; i++) {
        MESSAGE_ADD(&arena, &line, ids, (char *)members[i].id);
        MESSAGE_ADD(&arena, &line, owners, (char *)members[i].owner);
    }

    Cubby__Event event = CUBBY__EVENT__INIT;
    event.what_case = CUBBY__EVENT__WHAT_DECISION;
    event.decision = &line;
    if (!ledger_append(trust->ledger, &event, err))
        return false;
    quarantine_apply(&trust->quarantine, &event);
    LOG_INFO("decision", "namespace", trust->ns->name, "verb", line.verb, "actor", line.actor,
             "subject", line.subject, "results", arena_printf(&arena, "%zu", count));
    return true;
}

bool decision_log(struct trust *trust, const struct decision *decision, struct error *err)
{
    struct result_ref ref = {decision->write ? decision->write->write->id : NULL, 0, ""};
    size_t count = decision->write != NULL;
    pthread_rwlock_wrlock(&trust->deciding);
    bool logged = append(trust, decision, &ref, count, count, err);
    pthread_rwlock_unlock(&trust->deciding);
    return logged;
}

struct choice {
    const struct decision *decision;
    struct result_set *chosen;
    struct result_set vouched; /* Those that somebody other than a contributor wrote too. */
};

static void choice_release(struct choice *choice)
{
    result_set_release(&choice->vouched);
}

/* Agreeing with a stored result, or rebuilding it, is no reason to withdraw it. */
static bool choose(void *context, const Cubby__Event *event)
{
    struct choice *choice = context;
    const Cubby__Write *write = event->write;
    const Cubby__Selection *selection = choice->decision->selection;
    if (*selection->target ? placement_of(write->placed) == PLACED_RIVAL &&
                                 maker_of(write->made_by) == MADE_BY_REBUILD
                           : placement_of(write->placed) == PLACED_SAME)
        return true;
    /* A target means the result, whoever has it. */
    bool everyones = *selection->target && !*selection->writer;
    if (!everyones || choice->decision->verb == VERB_RELEASE)
        result_set_add_write(choice->chosen, event);
    if (!everyones)
        return true;
    result_set_add(choice->chosen, (struct result_ref){write->id, event->serial, ""});
    /* The write that stands for it says what it was built from. A contributor's is the last
     * choice. */
    struct result_ref *ref = (struct result_ref *)result_set_find(choice->chosen, write->id, "");
    if (!*write_owner(write) && !result_set_find(&choice->vouched, write->id, "")) {
        ref->serial = event->serial;
        result_set_add_write(&choice->vouched, event);
    }
    return true;
}

static bool has_quarantined_parent(struct trust *trust, const struct result_ref *ref,
                                   const struct result_set *released)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *event = ledger_get(trust->ledger, ref->serial, &arena);
    for (size_t i = 0; event && i < event->write->n_parents; i++) {
        const char *parent = event->write->parents[i];
        for (const char *const *owner = LIST("", ref->owner); *owner; owner++)
            if (quarantine_find(&trust->quarantine, parent, *owner).quarantined &&
                !result_set_find(released, parent, *owner))
                return true;
    }
    return false;
}

static bool changes(struct trust *trust, const struct decision *decision,
                    const struct result_ref *ref, bool named, const struct result_set *so_far)
{
    struct restriction restriction = quarantine_find(&trust->quarantine, ref->id, ref->owner);
    if (decision->verb == VERB_RELEASE)
        return restriction.quarantined &&
               (named || (!restriction.named && !has_quarantined_parent(trust, ref, so_far)));
    if (decision->verb == VERB_REVOKE)
        return restriction.quarantined || !restriction_revokes(&restriction, ref->serial);
    if (!restriction.quarantined)
        return !restriction_revokes(&restriction, ref->serial);
    return named && (!restriction.named || (decision->proven && !restriction.proven));
}

static bool add_write(void *set, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    if (placement_of(event->write->placed) != PLACED_SAME)
        result_set_add_write(set, event);
    return true;
}

static void add_ids(struct result_set *set, struct trust *trust, const struct strings *ids)
{
    EACH (id, ids) {
        ledger_walk(trust->ledger, &(struct ledger_query){WRITES_BY_ID, .term = *id}, add_write,
                    set);
        ledger_walk(trust->ledger, &(struct ledger_query){WRITES_BY_PARENT, .term = *id}, add_write,
                    set);
    }
}

static bool find_affected(struct trust *trust, const struct decision *decision,
                          struct result_set *affected, size_t *named, struct error *err)
{
    AUTO(result_set) all = {0};
    AUTO(choice) choice = {.decision = decision, .chosen = &all};
    if (decision->write)
        result_set_add_write(&all, decision->write);
    else if (decision->ids.count)
        add_ids(&all, trust, &decision->ids);
    else if (!writes_select(trust, decision->selection, 0, choose, &choice, err))
        return false;
    if (decision->with_ancestors)
        result_set_add_ancestors(&all, trust);
    size_t chosen = all.members.count;
    result_set_add_derived(&all, trust);

    for (size_t i = 0; i < chosen; i++)
        if (changes(trust, decision, &all.members.items[i], true, affected))
            result_set_add(affected, all.members.items[i]);
    *named = affected->members.count;

    /* Releasing one result can free another that came earlier in the list. */
    for (size_t before = SIZE_MAX; before != affected->members.count;) {
        before = affected->members.count;
        for (const struct result_ref *ref = all.members.items + chosen;
             ref < all.members.items + all.members.count; ref++)
            if (!result_set_find(affected, ref->id, ref->owner) &&
                changes(trust, decision, ref, false, affected))
                result_set_add(affected, *ref);
    }
    return true;
}

static bool append_all(struct trust *trust, const struct decision *decision,
                       const struct result_set *affected, size_t named, struct error *err)
{
    size_t count = affected->members.count;
    if (!count && decision->selection)
        return append(trust, decision, NULL, 0, 0, err);
    /* Derived results first: after a crash in between, the same decision finds the rest. */
    for (size_t end = count; end;) {
        size_t start = (end - 1) / IDS_PER_EVENT * IDS_PER_EVENT;
        if (!append(trust, decision, affected->members.items + start, end - start,
                    named > start ? named - start : 0, err))
            return false;
        end = start;
    }
    return true;
}

struct rival_search {
    struct quarantine_set *quarantine;
    struct result_set *freed;
};

static bool add_rival(void *context, const Cubby__Event *event, struct bytes packed)
{
    (void)packed;
    const struct rival_search *rival_search = context;
    struct restriction restriction = quarantine_of_write(rival_search->quarantine, event->write);
    if (placement_of(event->write->placed) == PLACED_RIVAL && restriction.quarantined &&
        restriction.named && !restriction.proven)
        result_set_add_write(rival_search->freed, event);
    return true;
}

/* A rival is held for contradicting a result. Once that one is revoked, it may be written again. */
static bool free_rivals(struct trust *trust, const struct decision *decision,
                        const struct result_set *revoked, struct error *err)
{
    AUTO(result_set) rivals = {0};
    EACH (ref, &revoked->members) {
        AUTO(arena) arena = {0};
        const Cubby__Event *event =
            !*ref->owner && quarantine_find(&trust->quarantine, ref->id, "").report
                ? ledger_get(trust->ledger, ref->serial, &arena)
                : NULL;
        if (event && !results_holder(trust, event->write->action, &arena))
            ledger_walk(trust->ledger,
                        &(struct ledger_query){WRITES_BY_ACTION, .term = event->write->action},
                        add_rival, &(struct rival_search){&trust->quarantine, &rivals});
    }
    EACH (ref, &rivals.members) {
        AUTO(arena) arena = {0};
        AUTO(result_set) freed = {0};
        size_t named = 0;
        struct decision release = {
            VERB_RELEASE, .note = "the result that it contradicted is revoked",
            .report = decision->report, .write = ledger_get(trust->ledger, ref->serial, &arena)};
        if (release.write && !(find_affected(trust, &release, &freed, &named, err) &&
                               append_all(trust, &release, &freed, named, err)))
            return false;
    }
    return true;
}

bool decision_make(struct trust *trust, const struct decision *decision,
                   struct result_set *affected, size_t *named, struct error *err)
{
    if (decision->dry_run)
        return find_affected(trust, decision, affected, named, err);
    pthread_rwlock_wrlock(&trust->deciding);
    bool made = find_affected(trust, decision, affected, named, err) &&
                append_all(trust, decision, affected, *named, err) &&
                (decision->verb != VERB_REVOKE || free_rivals(trust, decision, affected, err));
    pthread_rwlock_unlock(&trust->deciding);
    return made;
}

void decision_enforce(struct trust *trust, const struct decision *decision)
{
    AUTO(result_set) affected = {0};
    struct error err = {0};
    size_t named = 0;
    if (!decision_make(trust, decision, &affected, &named, &err))
        LOG_ERROR("decision_failed", "verb", verb_name(decision->verb), "cause", err.message);
}
