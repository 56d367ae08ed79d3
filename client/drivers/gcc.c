/* A gcc compile is one step. `gcc -###` gives its key and its pass, and the driver itself runs it,
 * because cc1 and the assembler expect variables that only the driver sets. */
#include "client/base/cause.h"
#include "client/daemon/local_manifest.h"
#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/drivers/driver.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/words.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>
#include <unistd.h>

struct gcc_plan {
    VEC(struct strings) lines;
    const char *version, *target;
    bool native;
};

/* The driver describes itself, and echoes the variables that it sets for links. What a file of
 * specs changes shows in the commands. conda-forge's gcc always looks for an optional one. */
static const char *const *const banner =
    LIST("Using built-in specs.", "Reading specs from *", "rename spec *", "Configured with: *",
         "Thread model: *", "Supported LTO compression algorithms: *", "COLLECT_GCC=*",
         "COLLECT_LTO_WRAPPER=*", "COLLECT_AS_OPTIONS=*", "OFFLOAD_TARGET_NAMES=*",
         "OFFLOAD_TARGET_DEFAULT=*", "COMPILER_PATH=*", "LIBRARY_PATH=*", "MAKEFLAGS=*",
         "could not find specs file conda.specs");

/* The driver's temporary files have random names, which reach no output. */
static void name_temporaries(struct planner *planner, struct strings *line)
{
    EACH (word, line)
        if (path_below(*word, plan_temporary_dir(&planner->plan)))
            *word = plan_scratch_path(&planner->plan, "tmp/gcc");
}

static bool read_plan(struct planner *planner, const struct run *run, struct step *step,
                      struct gcc_plan *plan, struct error *err)
{
    struct arena *arena = planner->arena;
    struct strings lines = strings_split(arena, run->err.data, '\n');
    EACH (text, &lines) {
        const char *version = text_after(*text, "gcc version ");
        if (**text == ' ') {
            struct strings line;
            if (!words_of_shell(arena,
                                arena_copy(arena, *text, strlen(*text) - text_ends(*text, " |")),
                                NULL, &line, err))
                return false;
            name_temporaries(planner, &line);
            PUSH(arena, &plan->lines, line);
        } else if (version) {
            plan->version = arena_printf(arena, "gcc %.*s",
                                         (int)strlen(version) - text_ends(version, " "), version);
        } else if (text_starts(*text, "Target: ")) {
            plan->target = text_after(*text, "Target: ");
        } else if (text_starts(*text, "COLLECT_GCC_OPTIONS=")) {
            plan->native |= strstr(*text, "=native'") != NULL;
        } else if (strstr(*text, "warning: ") || strstr(*text, "note: ")) {
            strings_push(arena, &step->options.keyed, *text);
        } else if (**text && !text_matches(*text, banner)) {
            return FAIL(err, ERR_UNSUPPORTED, "a line of the plan is not understood: %.200s",
                        *text);
        }
    }
    return plan->lines.count || FAIL(err, ERR_UNSUPPORTED, "the driver would run nothing");
}

static bool is_front_end(const struct strings *line)
{
    return text_matches(path_base(line->items[0]), LIST("cc1", "cc1plus"));
}

/* `cc1 -v` lists its folders between two known lines. */
static struct bytes parse_search_list(struct arena *arena, const char *text)
{
    const char *start = strstr(text, "#include <...> search starts here:\n"),
               *end = start ? strstr(start, "\nEnd of search list.") : NULL;
    start = end ? strchr(start, '\n') : NULL;
    return bytes_of(start ? arena_copy(arena, start, (size_t)(end - start)) : "");
}

static bool add_built_in_dirs(struct planner *planner, const struct strings *line,
                              const struct strings *env, struct strings *dirs, struct error *err)
{
    struct arena *arena = planner->arena;
    struct command command = {
        line->items[0],
        strings_from(arena, LIST(line->items[0], "-E", "-quiet", "-v", "/dev/null")),
        strings_from(arena, LIST("LC_ALL=C"))};
    struct strings options = cc_options_for_search(arena, line);
    strings_append(arena, &command.argv, &options);
    for (const char *const *name = LIST("GCC_EXEC_PREFIX", "LD_LIBRARY_PATH"); *name; name++)
        command.env = env_with(arena, &command.env, *name, env_get(env, *name));
    struct key key;
    key_start(&key, "search path");
    key_add_list(&key, "argument", &command.argv);
    key_add_list(&key, "variable", &command.env);
    struct digest name = key_finish(&key);

    struct local_manifest known;
    struct watch watch = {.trace = observer_new_trace(planner->observer)};
    if (!local_manifest_get(planner->daemon, &name, watch.trace, &known)) {
        struct run run;
        if (!run_command(&planner->observer->runner, &command, &watch, &run, err))
            return false;
        known.value = parse_search_list(arena, run.err.data);
        Local__Entry *entry = local_manifest_entry(watch.trace, known.value);
        if (entry)
            (void)!daemon_put(planner->daemon, &name, entry, NULL);
    }
    struct strings listed =
        strings_split(arena, arena_copy(arena, known.value.data, known.value.size), '\n');
    EACH (dir, &listed)
        if (**dir == ' ')
            strings_push(arena, dirs, *dir + 1);
    return true;
}

/* A gcc that was moved tells cc1 its new place through this variable, and -iprefix shows it. */
static struct strings front_end_env(struct arena *arena, const struct strings *line,
                                    const struct strings *env)
{
    const char *prefix = arguments_value(line, LIST("-iprefix"));
    if (!prefix || env_get(env, "GCC_EXEC_PREFIX"))
        return *env;
    return env_with(
        arena, env, "GCC_EXEC_PREFIX",
        arena_printf(arena, "%s/", path_dir(arena, path_dir(arena, path_tidy(arena, prefix)))));
}

/* Otherwise the hook would hear no greeting, and the pass would run twice. */
static bool calls_realpath(const struct strings *argv)
{
    bool system_folders = !strings_have(argv, "-nostdinc");
    EACH (word, argv) {
        if (text_matches(*word, LIST("-fno-canonical-system-headers", "-no-canonical-prefixes")))
            return false;
        system_folders |= text_matches(*word, LIST("-isystem*", "-idirafter*"));
    }
    return system_folders;
}

static void describe_pass(struct pass *pass)
{
    pass->resolves_paths = true;
    pass->may_hook = calls_realpath(&pass->command.argv);
}

static bool describe_front_end(struct planner *planner, struct step *step,
                               const struct strings *line, struct error *err)
{
    struct arena *arena = planner->arena;
    struct toolchain *toolchain = &planner->plan.toolchain;
    struct strings env = front_end_env(arena, line, &step->command.env);
    toolchain->cxx = text_ends(line->items[0], "plus");
    toolchain->header_dirs = cc_options_header_dirs(arena, line, &env, toolchain->cxx);
    if (!arguments_find(line, LIST("-E", "-fpreprocessed"))) {
        /* Under -g3 the macros themselves are output, so the text must show them. */
        struct strings extra =
            strings_from(arena, LIST("-fno-working-directory",
                                     arguments_find(line, LIST("-g3", "-ggdb3")) ? "-dD" : NULL));
        /* The pass must find a precompiled header as the compile would, but not the one being
         * made. */
        if (!arguments_find(line, LIST("--output-pch*")))
            strings_push(arena, &extra, "-fpch-preprocess");
        cc_options_add_pass(planner, step, line, extra.items)->command.env = env;
        describe_pass(step->pass);
    }
    return add_built_in_dirs(planner, line, &env, &toolchain->header_dirs, err);
}

static bool add_line(struct planner *planner, struct step *step, const struct strings *line,
                     const char **output, struct error *err)
{
    const char *name = path_base(line->items[0]);
    if (text_matches(name, LIST("collect2", "ld", "ld.*")))
        return DECLINE(err, CAUSE_LINK, "the command links");
    if (!is_front_end(line) && !text_matches(name, LIST("as", "*-as", "objcopy", "*-objcopy")))
        return FAIL(err, ERR_UNSUPPORTED, "the plan runs %s", name);
    strings_push(planner->arena, &step->options.keyed, name);
    /* With -gsplit-dwarf, this line ends with the name that cc1 has put into the object. */
    if (strings_have(line, "--extract-dwo"))
        strings_push(planner->arena, &step->options.debug_files, line->items[line->count - 1]);
    unsigned bound = step->binds;
    const char *named = cc_options_sort(planner, step, line);
    /* Where the compiler gives it none, the assembler makes debug information of its own. */
    bool follows_compiler = step->tools.count > 1; /* The first is the driver. */
    if (follows_compiler && (step->binds & ~bound & BIND_DEBUG))
        step_bind(step, BIND_VERBATIM, "the assembler's debug information");
    if (named && !text_matches(named, LIST("-", "/dev/null")) &&
        !plan_in_scratch(&planner->plan, named))
        *output = named;
    return tool_add_to_step(planner, step, line->items[0], err);
}

static bool plan(struct planner *planner, const struct command *original, struct error *err)
{
    struct arena *arena = planner->arena;
    /* Given a response file, the driver would pass cc1 its options in another, and delete it. */
    struct command command = {
        original->program, arguments_expand(planner->arena, planner->plan.trace, &original->argv),
        original->env};
    /* gcc cuts long source lines to the width of its standard input, which here is no terminal. */
    const struct terminal *terminal = &planner->call->terminal;
    if (terminal->columns && isatty(STDIN_FILENO) && !env_get(&command.env, "COLUMNS"))
        command.env =
            env_with(arena, &command.env, "COLUMNS", arena_printf(arena, "%u", terminal->columns));
    struct step *step =
        plan_add_step(arena, &planner->plan, path_base(command.argv.items[0]), &command);
    struct gcc_plan plan = {0};
    struct run run;
    /* The plan is read in English. The step prints its own messages, in the user's language. */
    struct command asking = {command.program, command.argv,
                             env_with(arena, &command.env, "LC_ALL", "C")};
    if (!drivers_dry_run(planner, &asking, "-###", &run, &step->driver_trace, err) ||
        !read_plan(planner, &run, step, &plan, err) ||
        !tool_add_to_step(planner, step, command.program, err))
        return false;

    const char *output = NULL;
    size_t sources = 0;
    step->source = arguments_source(&command.argv);
    EACH (line, &plan.lines) {
        if (!add_line(planner, step, line, &output, err))
            return false;
        sources += is_front_end(line) && !arguments_find(line, LIST("-E"));
    }
    bool only_checks =
        plan.lines.count == 1 && arguments_find(&plan.lines.items[0], LIST("-fsyntax-only"));
    if (!(output || only_checks) || !step->source ||
        !strings_have(&plan.lines.items[0], step->source) || sources > 1)
        return FAIL(err, ERR_UNSUPPORTED, "the command does not turn one source into one output");
    if (is_front_end(&plan.lines.items[0]) &&
        !describe_front_end(planner, step, &plan.lines.items[0], err))
        return false;
    if (!step->pass) {
        step_bind(step, BIND_VERBATIM, NULL);
        if (!plan_in_scratch(&planner->plan, step->source))
            step_add_input(arena, step, plan_new_file(arena, step->source));
    }
    /* Under -S, no line shows the name that the output will have for its split DWARF. */
    if (strings_have(&step->options.keyed, "-gsplit-dwarf") && !step->options.debug_files.count)
        step_bind(step, BIND_VERBATIM, "-gsplit-dwarf");
    EACH (line, &plan.lines)
        step->traits.varies |= arguments_find(line, LIST("--output-pch*")) != NULL;
    step->traits.native = plan.native;
    step->traits.local_only |= plan.native; /* A worker's driver would ask its own processor. */
    if (output)
        planner->plan.output = step_add_output(arena, step, output)->path;
    if (step->depfile)
        planner->plan.depfile = step->depfile;

    struct toolchain *toolchain = &planner->plan.toolchain;
    toolchain->target = plan.target;
    toolchain->host_version = plan.version;
    toolchain->library_version = plan.version ? text_after(plan.version, "gcc ") : NULL;
    EACH (tool, &step->tools)
        PUSH(arena, &toolchain->host_tools, *tool);
    return true;
}

/* gcc puts its own addresses into dumps and records, and a random number or the time into link-time
 * code and coverage notes. */
static bool has_random_parts(const struct strings *argv)
{
    return arguments_find(argv, LIST("-fdump-*", "-fsave-optimization-record", "-f*mem-report*",
                                     "-fcompare-debug*")) ||
           (arguments_find(argv,
                           LIST("-flto", "-flto=*", "--coverage", "-coverage", "-ftest-coverage",
                                "-fprofile-arcs", "-fprofile-generate*")) &&
            !arguments_find(argv, LIST("-frandom-seed=*")));
}

static const struct variable_rule variables[] = {
    {VARIABLES_SEARCH, LIST("GCC_EXEC_PREFIX=*", "GCC_ROOT=*", "G++_ROOT=*", "BINUTILS_ROOT=*")},
    {VARIABLES_STYLE, LIST("GCC_COLORS=*", "GCC_URLS=*", "GCC_EXTRA_DIAGNOSTIC_OUTPUT=*")},
    {VARIABLES_DRIVER, LIST("DEPENDENCIES_OUTPUT=*", "SUNPRO_DEPENDENCIES=*")},
    /* Names that only look like members: build systems and images set them for their own use. */
    {VARIABLES_DRIVER,
     LIST("GCC_AR=*", "GCC_NM=*", "GCC_RANLIB=*", "GCC_VERSION=*", "GCC_HOME=*", "GCC_PATH=*")},
    {VARIABLES_CODE, LIST("GCC_*", "CXX_MODULE_MAPPER=*")},
    {0},
};

const struct driver driver_gcc = {
    .names = LIST("gcc", "g++", "cc", "c++", "*-gcc", "*-g++", "*-cc", "*-c++", "gcc-*", "g++-*",
                  "*-gcc-*", "*-g++-*", "gcc.*", "g++.*"),
    .plan = plan,
    .signatures = LIST("%(cc1_options)"),
    .programs = LIST("cc1", "cc1plus", "cc1obj*", "as", "*-as", "objcopy", "*-objcopy"),
    .variables = variables,
    .variable_readers = LIST("%:getenv"),
    .killed_messages = LIST("Killed signal terminated program", "error: Killed (program"),
    .varies = has_random_parts,
    .describe_pass = describe_pass,
};
