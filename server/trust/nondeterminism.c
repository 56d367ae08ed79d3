#include "server/trust/nondeterminism.h"

#include "common/text.h"
#include "server/diff/results.h"
#include "server/trust/provenance.h"
#include "server/trust/result_set.h"

static const Cubby__Write *parent_of(struct trust *trust, const Cubby__Write *write, size_t index,
                                     struct arena *arena)
{
    const Cubby__Event *event = write_of_id(trust, write->parents[index], arena);
    return event ? event->write : NULL;
}

/* Release 0.1.0 does not say which steps follow their layout, but their files may show it. */
static bool has_other_form(struct trust *trust, const Cubby__Write *served,
                           const Cubby__Write *step)
{
    AUTO(arena) arena = {0};
    const Cubby__Event *holder = results_holder(trust, step->action, &arena);
    struct strings parents = {(const char **)served->parents, served->n_parents, 0};
    return holder && !text_equal(holder->write->id, step->id) &&
           strings_have(&parents, holder->write->id) &&
           results_are_alike(trust->ns->store, holder->write, step);
}

struct other_compile other_compile_of(struct trust *trust, const Cubby__Write *served,
                                      const Cubby__Write *rival, struct arena *arena)
{
    struct other_compile other = {0};
    for (size_t i = 0; i < rival->n_parents; i++) {
        const Cubby__Write *step = parent_of(trust, rival, i, arena);
        strings_push(arena, &other.ids, rival->parents[i]);
        if (step && (*step->repeatable || has_other_form(trust, served, step)))
            strings_push(arena, &other.actions, step->action);
    }
    return other;
}

bool nondeterminism_explains(struct trust *trust, const Cubby__Write *served,
                             const struct other_compile *other)
{
    AUTO(arena) arena = {0};
    if (quarantine_of_write(&trust->quarantine, served).quarantined)
        return false;
    for (size_t i = 0; other->actions.count && i < served->n_parents; i++) {
        const Cubby__Write *step = parent_of(trust, served, i, &arena);
        if (step && strings_have(&other->actions, step->action) &&
            !strings_have(&other->ids, step->id))
            return true;
    }
    const Cubby__Audit *audit = provenance_latest_audit(trust, served, &arena);
    return audit && audit->varies;
}

uint64_t nondeterminism_follow_up(struct trust *trust, const struct finding *finding)
{
    AUTO(arena) arena = {0};
    const Cubby__Write *served = finding->served->write;
    const Cubby__Audit *audit = provenance_latest_audit(trust, served, &arena);
    const Cubby__Origin *origin = provenance_origin(trust, served, &arena);
    uint64_t report = reports_about(&trust->reports, served->id);
    if (report || (audit && audit_outcome_of(audit->outcome) == AUDIT_CONFIRMED) ||
        maker_of(served->made_by) == MADE_BY_REBUILD)
        return report;
    if (!audit && origin && origin->image && audit_queue_ask(trust, finding->served->serial, 0))
        return 0;
    struct finding noted = *finding;
    noted.verdict = VERDICT_NONDETERMINISTIC;
    noted.reason = "the two were built from different results of a step that varies, so neither "
                   "speaks against the other; no audit could check the one that is served";
    noted.wants_audit = false;
    return reports_add_finding(trust, &noted);
}
