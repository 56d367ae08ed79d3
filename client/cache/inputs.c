#include "client/cache/inputs.h"

#include "client/plan/directives.h"

#include <stdlib.h>

void inputs_rule_out(struct inputs *inputs, const char *why)
{
    if (why && !inputs->unstorable)
        inputs->unstorable = arena_strdup(inputs->files->snapshot->arena, why);
}

static void add_dependency(struct inputs *inputs, const struct plan *plan, const struct step *step,
                           const struct dependency *dependency)
{
    const char *path = dependency_path(plan, step, dependency);
    if (path)
        trace_add_seen(inputs->files, snapshot_see(plan->snapshot, path), dependency->how, false);
    /* The manifest's key has the names and the search path. Whether a step's location lies in the
     * project is for its key's `names_root` to say. */
    else if (!step || dependency->kind == DEPENDS_ON_STYLE ||
             dependency->kind == DEPENDS_ON_MACHINE)
        dependencies_add(plan->arena, &inputs->others, dependency->kind);
}

static void add_text(struct inputs *inputs, const struct plan *plan,
                     const struct preprocessed *text)
{
    trace_merge(inputs->files, text->trace);
    if (text->names_root)
        dependencies_add(plan->arena, &inputs->others, DEPENDS_ON_LOCATION);
    if (text->needs_layout)
        dependencies_add(plan->arena, &inputs->others, DEPENDS_ON_LAYOUT);
    if (text->printed.out.size || text->printed.err.size)
        dependencies_add(plan->arena, &inputs->others, DEPENDS_ON_STYLE);
    inputs->dated |= text->dated;
    inputs->timed |= (text->directives & DIRECTIVES_COMPARE_TIMES) != 0;
    inputs->preprocess_again |= text->dated || text->pass->wrapped;
    inputs_rule_out(inputs, text->unstorable);
}

static void add_step(struct inputs *inputs, const struct plan *plan,
                     const struct step_result *result)
{
    const struct step *step = &result->step;
    EACH (input, &step->inputs)
        if (!plan_in_scratch(plan, (*input)->path)) {
            struct dependency file = dependency_on_file(plan, (*input)->path);
            add_dependency(inputs, plan, step, &file);
        }
    EACH (dependency, &result->met)
        add_dependency(inputs, plan, step, dependency);
    if (result->key.names_root)
        dependencies_add(plan->arena, &inputs->others, DEPENDS_ON_LOCATION);
    inputs->timed |= (step->binds & BIND_TIMES) != 0;
    inputs_rule_out(inputs, result->unstorable);
}

static const char *changed_input(const struct plan *plan, const struct observations *observations)
{
    EACH (text, observations) {
        const char *path =
            trace_changed((*text)->trace, text > observations->items ? text[-1]->trace : NULL);
        if (path)
            return path;
    }
    EACH (access, &plan->trace->accesses)
        if (access_reads_file(*access) && !(*access)->ambient &&
            !snapshot_holds(plan->snapshot, (*access)->seen, true))
            return (*access)->path;
    return NULL;
}

static struct inputs inputs_new(struct observer *observer)
{
    return (struct inputs){observer_new_trace(observer), .unobserved = observer->missed_a_run};
}

struct inputs inputs_of_steps(struct observer *observer, const struct plan *plan,
                              const struct observations *observations,
                              const struct step_results *results)
{
    struct inputs inputs = inputs_new(observer);
    EACH (text, observations)
        add_text(&inputs, plan, *text);
    EACH (result, results) {
        /* A compile that a wrapper started has a pass that the plan lacks. */
        const struct preprocessed *text = (*result)->step.text;
        if (text && !observations_of(observations, text->pass))
            add_text(&inputs, plan, text);
        add_step(&inputs, plan, *result);
    }
    const char *changed = changed_input(plan, observations);
    if (changed)
        inputs_rule_out(&inputs,
                        arena_printf(plan->arena, "%s changed during the compile", changed));
    return inputs;
}

struct inputs inputs_of_manifest(struct observer *observer, const struct plan *plan,
                                 const struct dependencies *met)
{
    struct inputs inputs = inputs_new(observer);
    EACH (dependency, met)
        add_dependency(&inputs, plan, NULL, dependency);
    return inputs;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct dependency *)left)->name,
                  ((const struct dependency *)right)->name);
}

struct dependencies inputs_list(const struct plan *plan, const struct inputs *inputs)
{
    struct dependencies list = {0};
    EACH (item, &inputs->files->accesses) {
        const struct access *access = *item;
        /* Folders on PATH and the like differ between machines. What lies in them is listed
         * itself. */
        bool searched = access->seen->type == FILE_FOLDER && access->how == ACCESS_LOOK &&
                        trace_find(plan->trace, access->path);
        if (!access->ambient && !searched && !plan_is_output(plan, NULL, access->path))
            PUSH(plan->arena, &list,
                 (struct dependency){DEPENDS_ON_FILE, roots_hide(&plan->roots, access->path),
                                     access->how});
    }
    /* The ways of observing do not see files in one order. */
    if (list.count)
        qsort(list.items, list.count, sizeof *list.items, by_name);
    for (enum dependency_kind kind = DEPENDS_ON_LOCATION; kind < DEPENDENCY_KINDS; kind++)
        if (dependencies_have(&inputs->others, kind))
            dependencies_add(plan->arena, &list, kind);
    return list;
}
