#include "client/plan/plan.h"

#include "common/path.h"

#include <string.h>

struct step *plan_add_step(struct arena *arena, struct plan *plan, const char *tool,
                           const struct command *command)
{
    struct step *step = NEW(arena, struct step);
    *step = (struct step){.tool = tool, .arch = "", .command = *command};
    PUSH(arena, &plan->steps, step);
    PUSH(arena, &plan->transcript, (struct speaker){.step = step});
    return step;
}

struct pass *plan_add_pass(struct arena *arena, struct plan *plan, const struct command *command,
                           const char *text)
{
    struct pass *pass = NEW(arena, struct pass);
    *pass = (struct pass){.command = *command, .text = text};
    PUSH(arena, &plan->passes, pass);
    PUSH(arena, &plan->transcript, (struct speaker){.pass = pass});
    return pass;
}

void plan_add_printed(struct arena *arena, struct plan *plan, struct bytes out, struct bytes err)
{
    if (!out.size && !err.size)
        return;
    struct printed printed = {arena_bytes(arena, out), arena_bytes(arena, err)};
    PUSH(arena, &plan->transcript, (struct speaker){.printed = printed});
}

const char *plan_unit_name(const struct plan *plan)
{
    return plan->output ? roots_unit_name(&plan->roots, plan->output, true)
                        : roots_source_name(&plan->roots);
}

bool plan_source_digest(const struct plan *plan, struct digest *digest)
{
    const char *source = plan->roots.source;
    return source &&
           snapshot_digest(plan->snapshot,
                           snapshot_see(plan->snapshot, path_tidy(plan->arena, source)), digest);
}

const char *plan_scratch_path(const struct plan *plan, const char *name)
{
    return path_join(plan->arena, plan->roots.scratch, name);
}

const char *plan_temporary_dir(const struct plan *plan)
{
    return plan_scratch_path(plan, "tmp");
}

bool plan_in_scratch(const struct plan *plan, const char *path)
{
    return path_below(path, plan->roots.scratch) != NULL;
}

bool plan_is_output(const struct plan *plan, const struct step *step, const char *path)
{
    if (step)
        EACH (output, &step->outputs)
            if (roots_same(&plan->roots, path, (*output)->path))
                return true;
    return roots_same(&plan->roots, path, plan->output);
}
