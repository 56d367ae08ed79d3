#include "client/drivers/unwrap.h"

#include "client/drivers/arguments.h"
#include "client/keys/scripts.h"
#include "client/keys/tool.h"
#include "client/observe/program.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct hunt {
    struct build *build;
    struct unwrapped *inner;
    const struct watch *watch;
    const char *source;
    struct command script;   /* What the first process runs at present, if that is a script. */
    const char *inheritance; /* The first process's, at the start. */
    const char *server;      /* A cache that would hand the compile to a server of its own. */
};

static const char *proc_link(struct arena *arena, pid_t pid, const char *name)
{
    const char *target = file_link_target(arena, arena_printf(arena, "/proc/%d/%s", pid, name));
    return target ? target : "";
}

static long status_field(pid_t pid, const char *name)
{
    AUTO(buf) status = {0};
    AUTO_FREE char *path = xprintf("/proc/%d/status", pid);
    const char *line = file_read(path, &status, NULL) ? strstr(status.data, name) : NULL;
    return line ? strtol(line + strlen(name), NULL, 10) : 0;
}

/* What a process inherits besides its arguments and variables. */
static const char *inheritance_of(struct arena *arena, pid_t pid)
{
    AUTO(buf) limits = {0};
    (void)!file_read(arena_printf(arena, "/proc/%d/limits", pid), &limits, NULL);
    return arena_printf(arena, "%s %s %s %ld %s", proc_link(arena, pid, "cwd"),
                        proc_link(arena, pid, "fd/1"), proc_link(arena, pid, "fd/2"),
                        status_field(pid, "\nUmask:"), buf_text(&limits));
}

static struct strings copy_list(struct arena *arena, const struct strings *list)
{
    struct strings copy = {0};
    EACH (text, list)
        strings_push(arena, &copy, arena_strdup(arena, *text));
    return copy;
}

/* No key holds a temporary file, so one that the compiler may read must be made inside a step. */
static bool has_made_temporaries(const struct hunt *hunt)
{
    EACH (access, &hunt->watch->trace->accesses)
        if (((*access)->how & ACCESS_CHANGE) && build_in_scratch(hunt->build, (*access)->path) &&
            seen_now((*access)->path).type != FILE_ABSENT)
            return true;
    return false;
}

/* Whether the command has all of the script's arguments in a row. */
static bool passes_arguments(const struct hunt *hunt, const struct strings *argv)
{
    const struct strings *given = &hunt->script.argv;
    for (size_t start = 0; start + given->count <= argv->count; start++) {
        size_t same = 1;
        while (same < given->count && text_equal(argv->items[start + same], given->items[same]))
            same++;
        if (same == given->count)
            return true;
    }
    return false;
}

/* A script goes on while `env` starts its shell, and ends when anything else takes its place. */
static void follow_first(struct hunt *hunt, const char *program, const struct strings *argv)
{
    struct arena *arena = hunt->build->arena;
    struct command *script = &hunt->script;
    if (program_inspect(arena, program).kind == PROGRAM_SCRIPT)
        *script = (struct command){program, copy_list(arena, argv), {0}};
    else if (!script->argv.count || argv->count <= script->argv.count ||
             !text_equal(path_tidy(arena, argv->items[argv->count - script->argv.count]),
                         path_tidy(arena, script->program)))
        *script = (struct command){0};
}

static bool is_last_command(const struct hunt *hunt, const struct exec_event *event)
{
    return hunt->script.program && status_field(event->pid, "\nPPid:") == hunt->watch->first &&
           passes_arguments(hunt, &event->command.argv) &&
           scripts_end_with_arguments(hunt->watch->trace, hunt->script.program);
}

static bool is_clear(const struct hunt *hunt, const struct exec_event *event)
{
    struct arena *arena = hunt->build->arena;
    const struct call *call = hunt->build->call;
    if (!event->command.argv.count || !event->command.env.count || has_made_temporaries(hunt) ||
        !text_equal(call_spelling(call, &event->command.env), call->pwd) ||
        !text_equal(inheritance_of(arena, event->pid), hunt->inheritance))
        return false;
    return event->by_first || is_last_command(hunt, event);
}

static bool has_changed_files(const struct hunt *hunt, unsigned how)
{
    EACH (access, &hunt->watch->trace->accesses)
        if (((*access)->how & how) && !build_in_scratch(hunt->build, (*access)->path))
            return true;
    return false;
}

/* A wrapper that has taken a lock or made a file must be left to clean up. */
static bool has_left_traces(const struct hunt *hunt)
{
    return has_changed_files(hunt, ACCESS_CHANGE & ~(unsigned)ACCESS_AMEND);
}

static bool on_exec(void *context, const struct exec_event *event)
{
    struct hunt *hunt = context;
    struct arena *arena = hunt->build->arena;
    const char *program = arena_strdup(arena, event->command.program),
               *real = file_real_path(arena, program);
    if (!hunt->inheritance)
        hunt->inheritance = inheritance_of(arena, event->pid);
    if (real && text_matches(path_base(real), LIST("sccache", "buildcache", "distcc", "icecc"))) {
        hunt->server = path_base(real);
        return false;
    }
    const struct driver *driver = driver_for(arena, program);
    if (!driver && event->by_first)
        follow_first(hunt, program, &event->command.argv);
    /* A wrapper may first ask the compiler for its version. */
    if (!driver ||
        (!event->by_first && hunt->source && !strings_have(&event->command.argv, hunt->source)))
        return true;
    bool clear = !hunt->inner->driver && is_clear(hunt, event);
    bool masks = status_field(event->pid, "\nUmask:") != status_field(getpid(), "\nUmask:");
    if (!clear && (hunt->inner->driver || masks || has_left_traces(hunt))) {
        hunt->inner->driver = driver;
        return true;
    }
    struct command command = {program, copy_list(arena, &event->command.argv),
                              copy_list(arena, &event->command.env)};
    *hunt->inner = (struct unwrapped){.outcome = clear ? UNWRAP_CLEAR : UNWRAP_OPAQUE,
                                      .command = build_command(hunt->build, command),
                                      .driver = driver};
    return false;
}

/* Whether the wrapper would do the same again, given the same files and variables. */
static bool is_repeatable(const struct hunt *hunt)
{
    const struct trace *trace = hunt->watch->trace;
    return !has_changed_files(hunt, ACCESS_CHANGE & ~(unsigned)ACCESS_APPEND) && !trace->hardware &&
           scripts_are_simple(trace) && !scripts_ask_the_moment(trace);
}

static bool is_shim(const struct hunt *hunt)
{
    const struct unwrapped *inner = hunt->inner;
    if (inner->outcome != UNWRAP_CLEAR || inner->run.out.size || inner->run.err.size)
        return false;
    struct strings words = arguments_expand(hunt->build, &inner->command.argv);
    return text_equal(arguments_source(&words), hunt->build->places.source);
}

/* Planning starts afresh, as if the shim's command had been the call's. */
static void step_past_shim(struct build *build, const struct command *command, bool varies)
{
    build->shim = (struct shim){*command, build->planning, varies};
    build->planning = build_new_trace(build);
    tool_search(build, command->argv.items[0], &command->env);
}

bool unwrap(struct build *build, const struct command *command, bool outermost,
            struct unwrapped *inner, struct error *err)
{
    *inner = (struct unwrapped){.outcome = UNWRAP_CLEAR,
                                .command = *command,
                                .driver = driver_for(build->arena, command->program)};
    if (inner->driver)
        return true;

    inner->outcome = UNWRAP_FINISHED;
    struct hunt hunt = {.build = build, .inner = inner, .source = arguments_source(&command->argv)};
    AUTO(trace) trace = {.snapshot = &build->snapshot, .scratch = build->scratch};
    struct watch watch = {.trace = &trace, .links = true, .on_exec = on_exec, .context = &hunt};
    struct run run;
    hunt.watch = &watch;
    if (!run_command(&build->runner, command, &watch, &run, err))
        return false;
    if (hunt.server)
        return DECLINE(build, CAUSE_COMPILER, err, "%s hands the compile to %s",
                       command->argv.items[0], hunt.server);
    inner->run = run;
    scripts_add_tested_files(&trace);
    trace_merge(build->planning, &trace);
    /* The compiler finds the files as the wrapper left them. */
    if (has_changed_files(&hunt, ACCESS_CHANGE))
        snapshot_forget(&build->snapshot);
    bool varies = !is_repeatable(&hunt);
    if (outermost && is_shim(&hunt)) {
        step_past_shim(build, &inner->command, varies);
    } else {
        build->wrapped = true;
        build->plan_again |= varies;
    }
    return true;
}
