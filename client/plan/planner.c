#include "client/plan/planner.h"

#include "client/base/cause.h"
#include "client/daemon/local_manifest.h"

void planner_start(struct planner *planner, struct observer *observer, struct daemon *daemon)
{
    const struct call *call = observer->call;
    *planner = (struct planner){
        call, call->arena, observer, daemon,
        .plan = {.call = call, .arena = call->arena, .snapshot = &observer->snapshot}};
    local_manifest_serve_digests(&observer->snapshot, daemon);
}

bool planner_prepare(struct planner *planner, const char *source, const struct roots *known,
                     struct error *err)
{
    struct roots *roots = &planner->plan.roots;
    if (!scratch_make(&planner->scratch, planner->call, err))
        return cause_give(err, CAUSE_NO_ROOM);
    planner->observer->scratch = planner->scratch.path;
    if (known) {
        *roots = *known;
        roots->source = source;
        roots->scratch = planner->scratch.path;
    } else {
        roots_find(roots, planner->call, source, planner->scratch.path);
    }
    planner->plan.trace = observer_new_trace(planner->observer);
    return true;
}

void planner_release(struct planner *planner)
{
    scratch_release(&planner->scratch);
    table_release(&planner->tools);
}
