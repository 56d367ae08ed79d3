#include "client/drivers/planning.h"

#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/drivers/driver.h"
#include "client/observe/hazards.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

/* Of two maps for one folder, gcc takes the last and older clangs the first. So a kind of map that
 * the user gives is left to the user. gcc 12 also prefers any map of files to one for macros. */
static struct strings kinds_of_map(struct arena *arena, const struct strings *argv,
                                   const char *folder)
{
    const char *words = strings_join(arena, argv, " ");
    bool file = strstr(words, arena_printf(arena, "-ffile-prefix-map=%s=", folder)),
         debug = file || strstr(words, arena_printf(arena, "-fdebug-prefix-map=%s=", folder)),
         macro = file || strstr(words, arena_printf(arena, "-fmacro-prefix-map=%s=", folder));
    if (!debug && !strstr(words, "-fmacro-prefix-map="))
        return strings_from(arena, LIST("file"));
    struct strings kinds = {0};
    if (!debug)
        strings_push(arena, &kinds, "debug");
    if (!macro)
        strings_push(arena, &kinds, "macro");
    return kinds;
}

static struct command with_prefix_maps(const struct planner *planner, const struct command *command,
                                       const char *host_option)
{
    if (planner->call->settings.paths != PATHS_RELATIVE)
        return *command;
    struct arena *arena = planner->arena;
    struct relative_names names =
        roots_relative_names(&planner->plan.roots, &planner->call->command.argv);
    struct command mapped = {command->program, strings_from(arena, LIST(command->argv.items[0])),
                             command->env};
    EACH (map, &names) {
        /* What is passed on goes through a shell. */
        if (host_option && strpbrk(map->path, ", \t\n\"'\\$`&|;<>()*?[{"))
            continue;
        struct strings kinds = kinds_of_map(arena, &command->argv, map->path);
        EACH (kind, &kinds)
            strings_push(arena, &mapped.argv,
                         arena_printf(arena, "%s-f%s-prefix-map=%s=%s",
                                      host_option ? host_option : "", *kind, map->path, map->name));
    }
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(arena, &mapped.argv, command->argv.items[i]);
    return mapped;
}

struct command drivers_with_prefix_maps(const struct planner *planner,
                                        const struct command *command)
{
    return with_prefix_maps(planner, command, NULL);
}

/* An empty seed stays, for gcc to reject. */
#define SEED "-frandom-seed=?*"

/* A seed must differ between the objects of a program. Two of its libraries may use the same names,
 * so the new one also follows the source and the macros. */
static struct command with_own_seed(const struct planner *planner, const struct command *command)
{
    const char *seed = arguments_find(&command->argv, LIST(SEED));
    if (!seed || !(planner->call->settings.relax & RELAX_RANDOM_SEED))
        return *command;
    const struct roots *roots = &planner->plan.roots;
    const char *output = arguments_value(&command->argv, LIST("-o"));
    struct key key;
    key_start_lasting(&key, "seed");
    key_add_text(&key, "unit", roots_unit_name(roots, output ? output : "", true));
    struct digest digest;
    if (plan_source_digest(&planner->plan, &digest))
        key_add_digest(&key, "source", &digest);
    bool is_macro = false;
    EACH (word, &command->argv) {
        if (is_macro || text_starts(*word, "-D"))
            key_add_text(&key, "macro", roots_hide(roots, *word));
        is_macro = text_equal(*word, "-D");
    }
    digest = key_finish(&key);
    const char *own =
        arena_printf(planner->arena, "-frandom-seed=0x%.16s", digest_hex(&digest).text);
    return (struct command){command->program,
                            arguments_replace(planner->arena, &command->argv, SEED, own),
                            command->env};
}

static const char *depfile_asked_for(struct arena *arena, const struct strings *words,
                                     const char *output)
{
    const char *named = arguments_value(words, LIST("-MF", "--dependency-output"));
    if (named || !output || !arguments_find(words, LIST("-MD", "-MMD")))
        return named;
    const char *dot = strrchr(path_base(output), '.');
    return arena_printf(arena, "%.*s.d", (int)(dot ? (size_t)(dot - output) : strlen(output)),
                        output);
}

/* The command runs as it is, and its result is keyed by its arguments and by all that it
 * touches. */
static bool plan_opaque(struct planner *planner, const struct command *command, struct error *err)
{
    struct plan *plan = &planner->plan;
    struct step *step =
        plan_add_step(planner->arena, plan, path_base(command->argv.items[0]), command);
    struct strings words = arguments_expand(planner->arena, planner->plan.trace, &command->argv);
    const char *source = arguments_source(&words),
               *output = arguments_value(&words, LIST("-o", "--output-file"));
    step->traits.opaque = step->traits.local_only = true;
    step->options.keyed = words;
    cc_options_note_plugin(step, &words);
    step_bind(step, BIND_VERBATIM, NULL);
    if (source && !plan_in_scratch(&planner->plan, source))
        step_add_input(planner->arena, step, plan_new_file(planner->arena, source));
    if (output && !arguments_find(&words, LIST("-fsyntax-only")))
        plan->output = step_add_output(planner->arena, step, output)->path;
    plan->asked_depfile = depfile_asked_for(planner->arena, &words, output);
    if (!tool_add_to_step(planner, step, command->program, err))
        return false;
    if (!plan->toolchain.host_tools.count)
        PUSH(planner->arena, &plan->toolchain.host_tools, step->tools.items[0]);
    return true;
}

static void adopt_step(struct planner *planner, const struct driver *driver, struct step *step)
{
    step->driver = driver;
    step->traits.varies |= driver->varies && (step->traits.opaque || step->driver_trace) &&
                           driver->varies(&step->command.argv);
    /* The plan shows what such a variable does, but a worker's driver would lack it. */
    if (driver->variable_readers && step->driver_trace &&
        hazards_mention(step->driver_trace, driver->variable_readers))
        planner->plan.is_fleeting = step->traits.local_only = true;
    EACH (tool, &step->tools)
        if ((*tool)->script && !driver_for(planner->arena, (*tool)->path))
            step->traits.foreign_code =
                arena_printf(planner->arena, "%s is a script", (*tool)->path);
}

static bool plan_command(struct planner *planner, const struct command *command, bool outermost,
                         struct error *err)
{
    const struct driver *driver = driver_for(planner->arena, command->program);
    struct command mapped =
        outermost ? with_prefix_maps(planner, command, driver->host_option) : *command;
    if (!driver->host_option)
        mapped = with_own_seed(planner, &mapped);
    struct strings words = arguments_expand(planner->arena, planner->plan.trace, &command->argv);
    roots_add_prefix(&planner->plan.roots, command->program);
    struct plan *plan = &planner->plan, before = *plan;
    if (!arguments_screen(&words, &command->env, err))
        return false;
    /* A driver that has a host compiler gives it the maps in each line of its plan. */
    if (!driver->plan(planner, driver->host_option ? command : &mapped, err)) {
        if (err->code != ERR_UNSUPPORTED || err->detail)
            return false;
        before.is_fleeting = plan->is_fleeting;
        *plan = before;
        plan->opaque_because = arena_strdup(planner->arena, err->message);
        if (!plan_opaque(planner, &mapped, err))
            return false;
    }
    for (size_t i = before.steps.count; i < plan->steps.count; i++)
        if (!plan->steps.items[i]->driver)
            adopt_step(planner, driver, plan->steps.items[i]);
    return true;
}

bool drivers_plan_inner(struct planner *planner, const struct command *command, struct error *err)
{
    return plan_command(planner, command, false, err);
}

bool planning_screen(struct arena *arena, const struct command *command, const char **source,
                     struct error *err)
{
    struct strings words = arguments_expand(arena, NULL, &command->argv);
    return arguments_screen(&words, &command->env, err) &&
           ((*source = arguments_source(&words)) ||
            DECLINE(err, CAUSE_COMPILE_ERROR, "the command names no source file that exists"));
}

static bool check_output(const char *path, struct error *err)
{
    return !path || file_is_replaceable(path) ||
           DECLINE(err, CAUSE_STREAM, "the output %s is not a plain file", path);
}

bool planning_run(struct planner *planner, const struct roots *known, struct error *err)
{
    const struct command *given = &planner->call->command;
    const char *source = NULL;
    if (!driver_for(planner->arena, given->program))
        return DECLINE(err, CAUSE_WRAPPER, "%s is no compiler that Cubby knows",
                       given->argv.items[0]);
    if (!planning_screen(planner->arena, given, &source, err) ||
        !planner_prepare(planner, source, known, err))
        return false;
    struct command command = observer_command(planner->observer, *given);
    tool_search(planner, command.argv.items[0], &command.env);
    return plan_command(planner, &command, true, err) && check_output(planner->plan.output, err) &&
           check_output(planner->plan.depfile, err) && fingerprint_take(planner, err);
}
