#include "server/trust/blame.h"

#include "server/trust/provenance.h"

static bool has_disproved_step(struct trust *trust, const struct result_ref *result)
{
    AUTO(result_set) line = {0};
    result_set_add(&line, *result);
    result_set_add_ancestors(&line, trust, 0);
    for (size_t i = 1; i < line.members.count; i++)
        if (provenance_is_disproved(trust, line.members.items[i].id, line.members.items[i].owner))
            return true;
    return false;
}

void blame_add_causes(struct result_set *causes, struct trust *trust, const Cubby__Event *event)
{
    AUTO(result_set) line = {0};
    bool found = false;
    result_set_add_write(&line, event);
    result_set_add_ancestors(&line, trust, 0);
    EACH (ref, &line.members)
        if (provenance_is_disproved(trust, ref->id, ref->owner) &&
            !has_disproved_step(trust, ref)) {
            result_set_add(causes, *ref);
            found = true;
        }
    /* A forger's results may name each other as their steps. */
    if (!found && provenance_is_disproved(trust, event->write->id, write_owner(event->write)))
        result_set_add_write(causes, event);
}
