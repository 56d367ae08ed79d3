#include "client/plan.h"

#include "common/text.h"

#include <string.h>

struct step *plan_add_step(struct arena *arena, struct plan *plan, const char *tool,
                           const struct command *command)
{
    struct step *step = NEW(arena, struct step);
    *step = (struct step){.tool = tool, .arch = "", .command = *command};
    PUSH(arena, &plan->steps, step);
    PUSH(arena, &plan->transcript, &step->printed);
    return step;
}

struct pass *plan_add_pass(struct arena *arena, struct plan *plan, const struct command *command,
                           const char *text)
{
    struct pass *pass = NEW(arena, struct pass);
    *pass = (struct pass){.command = *command, .text = text};
    PUSH(arena, &plan->passes, pass);
    PUSH(arena, &plan->transcript, &pass->printed);
    return pass;
}

void plan_add_printed(struct arena *arena, struct plan *plan, struct bytes out, struct bytes err)
{
    if (!out.size && !err.size)
        return;
    struct printed *printed = NEW(arena, struct printed);
    printed->out = (struct bytes){arena_copy(arena, out.data, out.size), out.size};
    printed->err = (struct bytes){arena_copy(arena, err.data, err.size), err.size};
    PUSH(arena, &plan->transcript, printed);
}

struct plan_file *plan_new_file(struct arena *arena, const char *path)
{
    struct plan_file *file = NEW(arena, struct plan_file);
    file->path = path;
    return file;
}

struct plan_file *step_add_output(struct arena *arena, struct step *step, const char *path)
{
    struct plan_file *file = plan_new_file(arena, path);
    file->producer = step;
    PUSH(arena, &step->outputs, file);
    return file;
}

void step_add_input(struct arena *arena, struct step *step, struct plan_file *file)
{
    EACH (known, &step->inputs)
        if (*known == file)
            return;
    if (file->producer != step)
        PUSH(arena, &step->inputs, file);
}

void step_bind(struct step *step, unsigned binds, const char *option)
{
    if (binds & ~step->binds)
        step->bound_by = option;
    step->binds |= binds;
}

const char *step_map_path(struct arena *arena, const struct step *step, unsigned kind,
                          const char *path)
{
    /* Of the maps that fit, compilers take the last, the longest, or the last of one option. */
    const struct prefix_map *chosen = NULL;
    EACH (map, &step->maps) {
        if (!(map->applies & kind) || !text_starts(path, map->from))
            continue;
        bool same =
            chosen && text_equal(map->from, chosen->from) && text_equal(map->to, chosen->to);
        if (chosen && !same &&
            (map->applies != chosen->applies || strlen(map->from) <= strlen(chosen->from)))
            return NULL;
        chosen = map;
    }
    return chosen ? arena_printf(arena, "%s%s", chosen->to, path + strlen(chosen->from)) : path;
}
