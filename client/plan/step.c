#include "client/plan/step.h"

#include "common/text.h"

#include <string.h>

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
    EACH (map, &step->options.maps) {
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

bool step_compiles_sources(const struct step *step)
{
    return step->pass && step->pass->for_key_only;
}

bool step_has_tool(const struct step *step, const char *path)
{
    EACH (tool, &step->tools) {
        const struct access *access = trace_find((*tool)->trace, path);
        if (access && access_reads_file(access))
            return true;
    }
    return false;
}
