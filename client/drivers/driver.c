#include "client/drivers/driver.h"

#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/keys/tool.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const struct driver *const drivers[] = {&driver_nvcc, &driver_clang, &driver_gcc};

/* A wrapper often has a compiler's name, and is always far smaller than this. */
enum {
    LARGEST_WRAPPER = 8 << 20
};

static bool has_signature(const char *path, const char *const *signatures)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return false;
    size_t size = (size_t)status.st_size;
    if (size > LARGEST_WRAPPER)
        return true;
    char *contents = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (contents == MAP_FAILED)
        return false;
    bool found = bytes_contain_any((struct bytes){contents, size}, signatures);
    munmap(contents, size);
    return found;
}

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
        if (text_matches(path_base(real), drivers[i]->names) &&
            has_signature(real, drivers[i]->signatures))
            return drivers[i];
    return NULL;
}

static bool is_program_of(const void *context, const char *path)
{
    const struct driver *driver = context;
    AUTO(arena) arena = {0};
    /* Another cache steps aside, as build_command() tells it to. */
    bool named = text_matches(path_base(path), driver->programs) ||
                 (driver->plans_wrappers && call_is_cache(&arena, path));
    for (size_t i = 0; i < COUNT(driver->hosts) && driver->hosts[i]; i++) {
        named |= text_matches(path_base(path), driver->hosts[i]->programs);
        if (!named && driver_for(&arena, path) == driver->hosts[i])
            return true;
    }
    return named && program_inspect(&arena, path).kind == PROGRAM_ELF;
}

struct expected driver_expected(const struct driver *driver)
{
    return driver ? (struct expected){is_program_of, driver, driver->idle_clock_readers}
                  : (struct expected){0};
}

static bool is_program_of_step(const void *context, const char *path)
{
    const struct step *step = context;
    return tools_include(step, path) || ((step->opaque || step->driver->steps_start_programs) &&
                                         is_program_of(step->driver, path));
}

struct expected driver_expected_of_step(const struct step *step)
{
    return (struct expected){is_program_of_step, step, step->driver->idle_clock_readers};
}

static struct command with_prefix_maps(const struct build *build, const struct command *command,
                                       const char *host_option)
{
    if (build->call->settings.paths != PATHS_RELATIVE)
        return *command;
    struct strings maps = places_prefix_maps(&build->places);
    struct command mapped = {
        command->program, strings_from(build->arena, LIST(command->argv.items[0])), command->env};
    /* What is passed on goes through a shell. */
    EACH (map, &maps)
        if (!host_option || !strpbrk(*map, ", \t\n\"'\\$`&|;<>()*?[{"))
            strings_push(build->arena, &mapped.argv,
                         arena_printf(build->arena, "%s%s", host_option ? host_option : "", *map));
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(build->arena, &mapped.argv, command->argv.items[i]);
    return mapped;
}

struct command drivers_with_prefix_maps(const struct build *build, const struct command *command)
{
    return with_prefix_maps(build, command, NULL);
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
    step->loads_plugin = cc_options_name_plugin(&words);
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
    const struct driver *driver = driver_for(build->arena, command->program);
    struct command mapped =
        outermost ? with_prefix_maps(build, command, driver->host_option) : *command;
    struct strings words = arguments_expand(build, &command->argv);
    struct plan before = build->plan;
    struct error problem = {0};
    if (!arguments_screen(build, &words, &command->env, err))
        return false;
    /* A driver that has a host compiler gives it the maps in each line of its plan. */
    if (!driver->plan(build, driver->host_option ? command : &mapped, &problem)) {
        if (problem.code != ERR_UNSUPPORTED || build->declined)
            return FAIL(err, problem.code, "%s", problem.message);
        build->plan = before;
        build->opaque_because = arena_strdup(build->arena, problem.message);
        if (!plan_opaque(build, &mapped, err))
            return false;
        build->plan.steps.items[before.steps.count]->varies = driver->varies;
    }
    for (size_t i = before.steps.count; i < build->plan.steps.count; i++)
        if (!build->plan.steps.items[i]->driver)
            build->plan.steps.items[i]->driver = driver;
    return true;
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
