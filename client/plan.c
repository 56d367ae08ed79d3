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
    /* Some compilers take the last map that fits, and some the longest. */
    const struct prefix_map *last = NULL;
    size_t longest = 0;
    EACH (map, &step->maps)
        if ((map->applies & kind) && text_starts(path, map->from)) {
            last = map;
            longest = strlen(map->from) > longest ? strlen(map->from) : longest;
        }
    if (!last)
        return path;
    return strlen(last->from) == longest ? arena_printf(arena, "%s%s", last->to, path + longest)
                                         : NULL;
}
