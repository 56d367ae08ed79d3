#include "client/drivers/driver.h"

#include "client/drivers/arguments.h"
#include "client/drivers/unwrap.h"
#include "client/keys/tool.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

static const struct driver *const drivers[] = {&driver_nvcc, &driver_clang, &driver_gcc};

const struct driver *driver_for(struct arena *arena, const char *program)
{
    const char *real = file_real_path(arena, program);
    if (!real)
        return NULL;
    /* Until ROCm 6, hipcc itself was a Perl script. Any other script is a wrapper. */
    struct program kind = program_inspect(arena, real);
    bool perl_hipcc = kind.kind == PROGRAM_SCRIPT && strstr(kind.first_line, "perl") &&
                      text_starts(path_base(real), "hipcc");
    for (size_t i = 0; i < COUNT(drivers) && (kind.kind == PROGRAM_ELF || perl_hipcc); i++)
        if (text_matches(path_base(real), drivers[i]->names))
            return drivers[i];
    return NULL;
}

struct command drivers_with_prefix_maps(const struct build *build, const struct command *command)
{
    if (build->call->settings.paths != PATHS_RELATIVE)
        return *command;
    struct strings maps = places_prefix_maps(&build->places);
    struct command mapped = {
        command->program, strings_from(build->arena, LIST(command->argv.items[0])), command->env};
    strings_append(build->arena, &mapped.argv, &maps);
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(build->arena, &mapped.argv, command->argv.items[i]);
    return mapped;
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
static bool plan_opaque(struct build *build, const struct command *command, struct error *err)
{
    struct plan *plan = &build->plan;
    struct step *step =
        plan_add_step(build->arena, plan, path_base(command->argv.items[0]), command);
    struct strings words = arguments_expand(build, &command->argv);
    const char *source = arguments_source(&words),
               *output = arguments_value(&words, LIST("-o", "--output-file"));
    step->opaque = step->local_only = true;
    step->keyed = words;
    step_bind(step, BIND_VERBATIM, NULL);
    if (source && !build_in_scratch(build, source))
        step_add_input(build->arena, step, plan_new_file(build->arena, source));
    if (output)
        plan->output = step_add_output(build->arena, step, output)->path;
    plan->asked_depfile = depfile_asked_for(build->arena, &words, output);
    if (!tool_add_to_step(build, step, command->program, err))
        return false;
    if (!plan->toolchain.host_tools.count)
        PUSH(build->arena, &plan->toolchain.host_tools, step->tools.items[0]);
    return true;
}

static bool plan_command(struct build *build, const struct command *command, bool outermost,
                         struct error *err)
{
    struct plan before = build->plan;
    struct unwrapped inner;
    if (!unwrap(build, command, outermost, &inner, err))
        return false;
    if (inner.outcome == UNWRAP_FINISHED && outermost) {
        build->finished = true;
        build->status = inner.run.status;
        plan_add_printed(build->arena, &build->plan, inner.run.out, inner.run.err);
        return DECLINE(build, CAUSE_COMPILER, err, "%s %s", command->argv.items[0],
                       inner.driver ? "changes files or modes of its own around the compiler"
                                    : "ran no compiler that Cubby knows");
    }
    if (inner.outcome == UNWRAP_CLEAR) {
        struct error problem = {0};
        struct strings words = arguments_expand(build, &inner.command.argv);
        if (!arguments_screen(build, &words, &inner.command.env, err))
            return false;
        plan_add_printed(build->arena, &build->plan, inner.run.out, inner.run.err);
        struct command mapped = outermost && inner.driver->takes_prefix_maps
                                    ? drivers_with_prefix_maps(build, &inner.command)
                                    : inner.command;
        if (inner.driver->plan(build, &mapped, &problem))
            return true;
        if (problem.code != ERR_UNSUPPORTED || build->declined)
            return FAIL(err, problem.code, "%s", problem.message);
        build->plan = before;
        build->wrapped |= outermost && build->shim.trace;
        build->opaque_because = arena_strdup(build->arena, problem.message);
    } else {
        build->opaque_because = arena_printf(build->arena, "%s does more than start a compiler",
                                             command->argv.items[0]);
    }
    return plan_opaque(build, command, err);
}

bool drivers_plan_call(struct build *build, struct error *err)
{
    struct command command = build_command(build, build->call->command);
    tool_search(build, command.argv.items[0], &command.env);
    return plan_command(build, &command, true, err);
}

bool drivers_plan_inner(struct build *build, const struct command *command, struct error *err)
{
    return plan_command(build, command, false, err);
}
