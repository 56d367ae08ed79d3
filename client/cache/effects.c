#include "client/cache/effects.h"

#include "common/path.h"
#include "common/text.h"

const char *effects_find_side_files(const struct plan *plan, const struct step *step,
                                    const struct trace *trace, struct strings *files)
{
    const char *problem = trace->doubt;
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        if (!(access->how & ACCESS_CHANGE) || plan_in_scratch(plan, access->path) ||
            plan_is_output(plan, step, access->path))
            continue;
        enum file_type before = access->seen ? access->seen->type : FILE_ABSENT;
        struct seen now = seen_now(access->path);
        if (access->how & ACCESS_MAKE) {
            if (now.type != before)
                problem =
                    arena_printf(plan->arena, "a tool creates the folder or link %s", access->path);
        } else if (seen_is_file(&now)) {
            if (before != FILE_ABSENT && !(access->how & ACCESS_WRITE))
                problem = arena_printf(plan->arena, "a tool adds to %s", access->path);
            strings_push(plan->arena, files, access->path);
        } else if (now.type != FILE_ABSENT ||
                   (before != FILE_ABSENT && !(access->how & ACCESS_WRITE))) {
            problem = arena_printf(plan->arena, "a tool removes or streams to %s", access->path);
        }
    }
    return problem;
}

static bool covers(const struct trace *trace, const struct access *access)
{
    const struct access *known = trace ? trace_find(trace, access->path) : NULL;
    if (!known || !access_is_input(known))
        return false;
    unsigned contents = access->seen->type == FILE_ABSENT ? 0 : access->how & ACCESS_CONTENTS;
    return (known->how & contents) == contents;
}

/* Every caller finds the step's tools and their libraries anew, and its key has what was found. */
static bool is_search_for_tool(const struct plan *plan, const struct step *step,
                               const struct access *access)
{
    EACH (tool, &step->tools)
        if (covers((*tool)->trace, access) ||
            (text_equal(path_base(access->path), path_base((*tool)->path)) &&
             covers(plan->trace, access)))
            return true;
    return false;
}

static bool is_accounted_for(const struct plan *plan, const struct step *step,
                             const struct access *access)
{
    if (access->ambient || plan_is_output(plan, step, access->path) ||
        roots_same(&plan->roots, access->path, step->depfile))
        return true;
    /* The directory and those above it exist wherever the call is made. */
    if (!(access->how & ACCESS_LIST) &&
        (text_equal(access->path, ".") || path_below(plan->call->cwd, access->path) ||
         path_below(plan->call->pwd, access->path)))
        return true;
    EACH (input, &step->inputs)
        if (roots_same(&plan->roots, access->path, (*input)->path))
            return true;
    return is_search_for_tool(plan, step, access) || covers(step->driver_trace, access) ||
           (step_compiles_sources(step) && covers(step->text->trace, access));
}

/* A path moves with the checkout only if it came from a line marker or from the toolchain's place.
 * Any other may be spelled out in a source or an option, as after .incbin. */
static struct dependency dependency_for(const struct plan *plan, const struct step *step,
                                        const struct table *marked, const char *path, unsigned how)
{
    const struct unit_file *file = table_get(marked, bytes_of(path));
    if (file)
        return (struct dependency){
            DEPENDS_ON_UNIT_FILE,
            arena_printf(plan->arena, "%td", file - step->text->unit.files.items), how};
    bool moves =
        step->pass && !step->pass->for_key_only; /* Its tool gets text, and seeks nothing. */
    return (struct dependency){DEPENDS_ON_FILE,
                               moves && trace_find(plan->trace, path)
                                   ? roots_hide(&plan->roots, path)
                                   : text_replace(plan->arena, path, "\1", "\1\1"),
                               how};
}

void effects_add_dependencies(const struct plan *plan, const struct step *step,
                              const struct trace *trace, struct dependencies *dependencies)
{
    AUTO(table) numbers = {0};
    if (step->pass && (!step->pass->for_key_only || step->pass->generated))
        EACH (file, &step->text->unit.files)
            table_put(&numbers, bytes_of(path_tidy(plan->arena, file->path)), file);
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        /* A file that a tool adds to counts as its output only while it was absent before. */
        unsigned change = access->how & ACCESS_CHANGE;
        bool created = change && !(change & ~(unsigned)ACCESS_AMEND);
        if (!access->seen || !(created || access_is_input(access)) ||
            is_accounted_for(plan, step, access))
            continue;
        unsigned how =
            (access->how & ACCESS_INPUT & (access->linked ? ~0U : ~(unsigned)ACCESS_LINK)) |
            ACCESS_LOOK;
        PUSH(plan->arena, dependencies, dependency_for(plan, step, &numbers, access->path, how));
    }
}
