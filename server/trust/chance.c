#include "server/trust/chance.h"

#include "common/text.h"
#include "server/cache/result_id.h"
#include "server/trust/lineage.h"
#include "server/trust/provenance.h"

static const Cubby__Write *parent_of(struct namespace *ns, const Cubby__Write *write, size_t index,
                                     struct arena *arena)
{
    const Cubby__Event *event = write_of_id(ns, write->parents[index], arena);
    return event ? event->write : NULL;
}

/* Release 0.1.0 does not say which steps follow their layout, but their files may show it. */
static bool has_other_form(struct namespace *ns, const Cubby__Write *served,
                           const Cubby__Write *step)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *holder = results_holder(ns, step->action, &arena);
    struct strings parents = {(const char **)served->parents, served->n_parents, 0};
    return holder && !text_equal(holder->write->id, step->id) &&
           strings_have(&parents, holder->write->id) &&
           results_are_alike(ns->store, holder->write, step);
}

struct other_compile chance_compile_of(struct namespace *ns, const Cubby__Write *served,
                                       const Cubby__Write *rival, struct arena *arena)
{
    struct other_compile other = {0};
    for (size_t i = 0; i < rival->n_parents; i++) {
        const Cubby__Write *step = parent_of(ns, rival, i, arena);
        strings_push(arena, &other.ids, rival->parents[i]);
        if (step && (*step->repeatable || has_other_form(ns, served, step)))
            strings_push(arena, &other.actions, step->action);
    }
    return other;
}

const Cubby__Audit *chance_latest_audit(struct namespace *ns, const Cubby__Write *write,
                                        struct arena *arena)
{
    const Cubby__Event *event = ledger_latest(ns->trust->ledger, AUDITS_BY_ID, write->id, arena);
    return event ? event->audit : NULL;
}

bool chance_explains(struct namespace *ns, const Cubby__Write *served,
                     const struct other_compile *other)
{
    AUTO(arena) arena = {0};
    if (holds_on(&ns->trust->holds, served).quarantined)
        return false;
    for (size_t i = 0; other->actions.count && i < served->n_parents; i++) {
        const Cubby__Write *step = parent_of(ns, served, i, &arena);
        if (step && strings_have(&other->actions, step->action) &&
            !strings_have(&other->ids, step->id))
            return true;
    }
    const Cubby__Audit *audit = chance_latest_audit(ns, served, &arena);
    return audit && audit->varies;
}

uint64_t chance_follow_up(struct namespace *ns, const struct finding *finding)
{
    AUTO(arena) arena = {0};
    struct trust *trust = ns->trust;
    const Cubby__Write *served = finding->served->write;
    const Cubby__Audit *audit = chance_latest_audit(ns, served, &arena);
    const Cubby__Origin *origin = provenance_origin(ns, served, &arena);
    uint64_t report = reports_about(&trust->reports, served->id);
    if (report || (audit && text_equal(audit->outcome, "confirmed")) ||
        text_equal(served->made_by, "rebuild"))
        return report;
    if (!audit && origin && origin->image &&
        audit_queue_add(
            &trust->oversight->audits,
            &(struct audit_request){.ns = ns, .write = finding->served->serial, .urgent = true}))
        return 0;
    struct finding noted = *finding;
    noted.verdict = "nondeterministic";
    noted.reason = "the two were built from different results of a step that varies, so neither "
                   "speaks against the other; no audit could check the one that is served";
    noted.wants_audit = false;
    return reports_note(ns, &noted);
}
