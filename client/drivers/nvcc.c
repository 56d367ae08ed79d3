/* nvcc. `--dryrun` prints variables and shell commands: the host compiler preprocesses once for the
 * host and once for each architecture; cudafe++, cicc, ptxas and fatbinary follow; and the host
 * compiler makes the object. */
#include "client/drivers/nvcc.h"

#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/drivers/nvcc_files.h"
#include "client/drivers/planning.h"
#include "client/drivers/wrapped_pass.h"
#include "client/plan/generated.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

struct reading {
    struct planner *planner;
    struct nvcc_options options;
    struct nvcc_script script;
    struct nvcc_files files;
    struct strings prefixes; /* The toolkit's, as it is spelled and as it is resolved. */
    const char *stub;        /* The one stub file that the host compile includes. */
    bool host_known;
};

static const char *architecture_of(const struct strings *words)
{
    const char *arch = text_matches(path_base(words->items[0]), LIST("cicc", "ptxas"))
                           ? arguments_value(words, LIST("-arch"))
                           : NULL;
    return arch ? arch : "";
}

/* A pass's text is named after the architecture of the line that reads it. */
static const char *architecture_of_reader(const struct reading *reading,
                                          const struct nvcc_line *writer, const char *name)
{
    for (const struct nvcc_line *line = writer + 1;
         line < reading->script.lines.items + reading->script.lines.count; line++)
        EACH (word, &line->words)
            if (text_equal(nvcc_files_mention(*word), name))
                return architecture_of(&line->words);
    return "";
}

static const char *renamed(const struct reading *reading, const char *word, const char *path)
{
    return arena_printf(reading->planner->arena, "%.*s%s",
                        (int)(strstr(word, plan_temporary_dir(&reading->planner->plan)) - word),
                        word, path);
}

static bool has_temporary(const struct reading *reading, const char *word)
{
    return nvcc_files_mention(word) && strstr(word, plan_temporary_dir(&reading->planner->plan));
}

/* The toolkit's headers use assert(), so without this the text would name the prefix. Debug
 * information keeps it, for the debugger. A prefix that the user maps, or that overlaps the
 * project, is left alone. */
static void map_toolkit(const struct reading *reading, struct command *command)
{
    struct arena *arena = reading->planner->arena;
    const char *words = strings_join(arena, &command->argv, " ");
    struct strings argv = strings_from(arena, LIST(command->argv.items[0]));
    EACH (prefix, &reading->prefixes) {
        bool apart = path_is_plain(*prefix) &&
                     !strstr(words, arena_printf(arena, "-ffile-prefix-map=%s", *prefix)) &&
                     !strstr(words, arena_printf(arena, "-fmacro-prefix-map=%s", *prefix));
        EACH (root, &reading->planner->plan.roots.all)
            apart = apart && !path_below(root->path, *prefix) && !text_starts(*prefix, root->path);
        if (apart)
            strings_push(arena, &argv,
                         arena_printf(arena, "-fmacro-prefix-map=%s/=cuda/", *prefix));
    }
    for (size_t i = 1; i < command->argv.count; i++)
        strings_push(arena, &argv, command->argv.items[i]);
    command->argv = argv;
}

/* As for the call's own compiler, a link to a cache that stands in for it is skipped. */
static bool host_command(struct reading *reading, const struct strings *words,
                         struct command *command, struct error *err)
{
    struct planner *planner = reading->planner;
    *command = (struct command){tool_search(planner, words->items[0], &reading->script.env), *words,
                                reading->script.env};
    if (command->program && call_is_cache(planner->arena, command->program)) {
        command->program =
            tool_search_past_caches(planner, path_base(words->items[0]), &command->env);
        command->argv.items[0] = command->program ? command->program : words->items[0];
    }
    *command = drivers_with_prefix_maps(planner, command);
    if (planner->call->settings.paths == PATHS_RELATIVE)
        map_toolkit(reading, command);
    return command->program || FAIL(err, ERR_UNSUPPORTED, "%s is not on PATH", words->items[0]);
}

static bool add_pass(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct planner *planner = reading->planner;
    const char **output = &line->words.items[line->words.count - 1];
    struct nvcc_file *text = NULL;
    if (!has_temporary(reading, *output))
        return FAIL(err, ERR_UNSUPPORTED, "the preprocessed text is the output");
    const char *name = nvcc_files_mention(*output);
    if (!nvcc_files_add(&reading->files, name, architecture_of_reader(reading, line, name), &text,
                        err))
        return false;
    *output = text->file->path;

    struct command command;
    if (!host_command(reading, &line->words, &command, err))
        return false;
    const struct driver *host = driver_for(planner->arena, command.program);
    text->pass = plan_add_pass(planner->arena, &planner->plan, &command, text->file->path);
    text->pass->wrapped = !host;
    text->pass->may_hook = true;
    if (host && host->describe_pass)
        host->describe_pass(text->pass);
    return true;
}

/* A file is written by the first line that gives its path, and read by the later ones. */
static bool link_word(struct reading *reading, struct step *step, const char **word,
                      struct error *err)
{
    struct arena *arena = reading->planner->arena;
    const char *name = nvcc_files_mention(*word);
    if (!has_temporary(reading, *word)) {
        if (text_ends(name, ".stub.c"))
            reading->stub = name;
        return (*word = nvcc_files_shared_name(&reading->files, name)) ||
               FAIL(err, ERR_UNSUPPORTED, "the plan has an unknown kind of file, %s", name);
    }
    struct nvcc_file *file = nvcc_files_find(&reading->files, name);
    if (file) {
        step_add_input(arena, step, file->file);
        if (file->pass)
            step->pass = file->pass;
    } else {
        if (!nvcc_files_add(&reading->files, name, text_ends(name, ".module_id") ? "" : step->arch,
                            &file, err))
            return false;
        file->file->producer = step;
        PUSH(arena, &step->outputs, file->file);
    }
    *word = renamed(reading, *word, file->file->path);
    return true;
}

static bool has_later_depfile(const struct reading *reading, const struct nvcc_line *after)
{
    EACH (line, &reading->script.lines)
        if (line > after && line->depfile)
            return true;
    return false;
}

static bool add_tool_step(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct planner *planner = reading->planner;
    struct strings *words = &line->words;
    struct step *step = plan_add_step(planner->arena, &planner->plan, path_base(words->items[0]),
                                      &(struct command){NULL, *words, reading->script.env});
    step->arch = architecture_of(words);
    EACH (word, words) {
        if (nvcc_files_mention(*word) && !link_word(reading, step, word, err))
            return false;
        /* With line information, fatbinary is given the source's path as a label. */
        if (text_starts(*word, "--ident=") && planner->call->settings.paths == PATHS_RELATIVE)
            *word =
                arena_printf(planner->arena, "--ident=%s", path_base(*word + strlen("--ident=")));
    }
    if (!tool_add_to_step(planner, step, words->items[0], err))
        return false;
    step->command.program = step->tools.items[0]->path;
    /* If the tool turns out to seek a file, it may have done so from its own place. */
    strings_push(planner->arena, &step->options.search, step->command.program);
    if (text_matches(step->tool, LIST("cudafe++", "cicc"))) {
        if (!step->pass)
            return FAIL(err, ERR_UNSUPPORTED, "%s reads no preprocessed text", step->tool);
        nvcc_normalise_plan(&planner->plan, step);
        if (step->hooks.retry &&
            (!step->source || !arguments_value(words, LIST("--module_id_file_name"))))
            return FAIL(err, ERR_UNSUPPORTED, "%s makes a module id in an unknown way", step->tool);
    } else if (!step->inputs.count) {
        return FAIL(err, ERR_UNSUPPORTED, "%s reads the source itself", step->tool);
    }

    const char *output = arguments_value(words, LIST("-o", "--create", "-olto"));
    bool final = output && !plan_in_scratch(&planner->plan, output);
    if (final)
        planner->plan.output = step_add_output(planner->arena, step, output)->path;
    /* With threads, other tools print too. A dependency file must have had its turn. */
    const char *threads = arguments_value(&reading->options.words, LIST("--threads"));
    step->traits.ends_driver = (text_matches(step->tool, LIST("cudafe++", "cicc")) ||
                                (text_equal(step->tool, "ptxas") && !final)) &&
                               (!threads || text_equal(threads, "1")) &&
                               !has_later_depfile(reading, line);
    /* The output's name reaches debug information. */
    if (final && strings_have(words, "-g"))
        step_bind(step, BIND_VERBATIM, "-G");
    for (size_t i = 1; i < words->count; i++)
        strings_push(planner->arena,
                     final && text_ends(words->items[i], output) ? &step->options.naming
                                                                 : &step->options.keyed,
                     words->items[i]);
    return true;
}

/* The generated source includes the stub of the last architecture and the embedded fatbin. */
static void give_generated_inputs(struct reading *reading, struct step *step)
{
    struct planner *planner = reading->planner;
    EACH (file, &reading->files.files) {
        if (text_ends(file->name, ".fatbin.c"))
            step_add_input(planner->arena, step, file->file);
        if (text_equal(file->name, reading->stub)) {
            struct plan_file *alias = plan_new_file(
                planner->arena,
                plan_scratch_path(&planner->plan,
                                  nvcc_files_shared_name(&reading->files, file->name)));
            *alias = (struct plan_file){.path = alias->path,
                                        .producer = file->file->producer,
                                        .same = file->file,
                                        .marked = true};
            step_add_input(planner->arena, step, alias);
        }
    }
}

/* Plans the host compile that `planned` describes, with the command that really does it. */
static bool plan_host_compile(struct planner *planner, const struct step *planned,
                              const struct command *command, struct error *err)
{
    size_t first = planner->plan.steps.count;
    if (!drivers_plan_inner(planner, command, err))
        return false;
    struct step *step = planner->plan.steps.items[first];
    EACH (input, &planned->inputs)
        step_add_input(planner->arena, step, *input);
    if (planned->inputs.count && step->pass)
        generated_plan(&planner->plan, step, planned->source);
    return true;
}

static bool add_host_compile(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct planner *planner = reading->planner;
    struct nvcc_file *source = NULL;
    EACH (word, &line->words)
        if (has_temporary(reading, *word)) {
            if (!(source = nvcc_files_find(&reading->files, nvcc_files_mention(*word))))
                return FAIL(err, ERR_UNSUPPORTED, "the host compiler's output is not the last");
            *word = source->file->path;
        }
    if (source) {
        strings_push(planner->arena, &line->words,
                     arena_printf(planner->arena, "-fdebug-prefix-map=%s=" SCRATCH_ALIAS,
                                  planner->plan.roots.scratch));
        /* A driver plans only for a source that exists. */
        if (!file_write(source->file->path, bytes_of(""), 0666, err))
            return false;
    }
    struct step planned = {.source = source ? source->file->path : planner->plan.roots.source};
    if (!host_command(reading, &line->words, &planned.command, err))
        return false;
    if (source) {
        step_add_input(planner->arena, &planned, source->file);
        give_generated_inputs(reading, &planned);
    }
    if ((reading->host_known = driver_for(planner->arena, planned.command.program)))
        return plan_host_compile(planner, &planned, &planned.command, err);

    const char *output = arguments_value(&line->words, LIST("-o"));
    planned.tool = path_base(line->words.items[0]);
    planned.arch = "";
    planned.hooks.plan_started = plan_host_compile;
    *plan_add_step(planner->arena, &planner->plan, planned.tool, &planned.command) = planned;
    planner->plan.output = output;
    return true;
}

/* For -ptx, -cubin and -fatbin, the plan names the host compiler only as a preprocessor. Behind a
 * wrapper it is known only once that has run, so the first pass runs now. */
static bool describe_host(struct reading *reading, struct error *err)
{
    struct planner *planner = reading->planner;
    struct plan before = planner->plan;
    struct pass *pass = before.passes.count ? before.passes.items[0] : NULL;
    if (!pass)
        return true;
    struct command command = pass->command;
    if (pass->wrapped) {
        struct run *run = NEW(planner->arena, struct run);
        if (!wrapped_pass_run(planner->observer, pass, NULL, &command, run, err))
            return false;
        pass->ran = run;
        if (run->status || !command.program)
            return true;
    }
    command = observer_command(planner->observer, command);
    struct strings words = {0};
    EACH (word, &command.argv)
        strings_push(planner->arena, &words,
                     text_equal(*word, "-E")                  ? "-c"
                     : plan_in_scratch(&planner->plan, *word) ? "unused.o"
                                                              : *word);
    command.argv = words;
    if (!drivers_plan_inner(planner, &command, err))
        return false;
    before.toolchain = planner->plan.toolchain;
    before.relaxed = planner->plan.relaxed;
    planner->plan = before;
    return true;
}

static const char *version_of(struct arena *arena, const struct strings *words)
{
    const char *major = arguments_value(words, LIST("-D__CUDACC_VER_MAJOR__")),
               *minor = arguments_value(words, LIST("-D__CUDACC_VER_MINOR__"));
    const char *patch = arguments_value(words, LIST("-D__CUDACC_VER_BUILD__"));
    return major && minor && patch ? arena_printf(arena, "%s.%s.%s", major, minor, patch) : NULL;
}

/* Every sub-tool counts, whether or not this list of architectures needs it. */
static bool describe_toolkit(struct reading *reading, struct error *err)
{
    struct planner *planner = reading->planner;
    struct toolchain *toolchain = &planner->plan.toolchain;
    const char *cicc_dir = env_get(&reading->script.env, "CICC_PATH");
    const char *names[] = {reading->options.command.program, "cudafe++",
                           cicc_dir ? path_join(planner->arena, cicc_dir, "cicc") : "cicc", "ptxas",
                           "fatbinary"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct tool *tool = NULL;
        if (!tool_load(planner, names[i], &reading->script.env, &tool, err))
            return false;
        PUSH(planner->arena, &toolchain->gpu_tools, tool);
    }
    toolchain->gpu_name = "nvcc";
    toolchain->gpu_version = version_of(planner->arena, &reading->script.lines.items[0].words);
    toolchain->device_libraries = env_get(&reading->script.env, "NVVMIR_LIBRARY_DIR");
    return true;
}

static bool add_line(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct planner *planner = reading->planner;
    if (line->depfile) {
        nvcc_depfile_plan(&planner->plan, &reading->options.words, line->depfile);
        return true;
    }
    const char *name = path_base(line->words.items[0]);
    if (planner->plan.output)
        return FAIL(err, ERR_UNSUPPORTED, "the plan has several outputs");
    if (text_matches(name, LIST("cudafe++", "cicc", "ptxas", "fatbinary")))
        return add_tool_step(reading, line, err);
    if (strings_have(&line->words, "-E"))
        return add_pass(reading, line, err);
    if (strings_have(&line->words, "-c"))
        return add_host_compile(reading, line, err);
    return FAIL(err, ERR_UNSUPPORTED, "the plan runs %s", name);
}

static bool plan(struct planner *planner, const struct command *command, struct error *err)
{
    struct reading reading = {.planner = planner,
                              .options = nvcc_options_read(planner, command),
                              .prefixes = planner->plan.roots.prefixes};
    nvcc_files_start(&reading.files, planner);
    if (!arguments_screen(&reading.options.words, &reading.options.command.env, err) ||
        !nvcc_script_read(&reading.script, planner, &reading.options, err))
        return false;
    EACH (line, &reading.script.lines)
        if (!add_line(&reading, line, err))
            return false;
    if (!planner->plan.output || !planner->plan.steps.count)
        return FAIL(err, ERR_UNSUPPORTED, "the plan has no output");
    strings_push(planner->arena, &planner->plan.notes,
                 roots_unit_name(&planner->plan.roots, planner->plan.output, true));
    strings_push(planner->arena, &planner->plan.notes,
                 planner->plan.roots.project_known ? "rooted" : "rootless");
    return nvcc_normalise_finish(&planner->plan, err) &&
           (reading.host_known || describe_host(&reading, err)) && describe_toolkit(&reading, err);
}

/* Its process id is in the names of its temporary files. */
static bool always_varies(const struct strings *argv)
{
    (void)argv;
    return true;
}

static const struct variable_rule variables[] = {
    {VARIABLES_STYLE, LIST("EDG_COLORS=*")},
    /* The fingerprint has what that folder holds. */
    {VARIABLES_SEARCH, LIST("NVVMIR_LIBRARY_DIR=*")},
    /* The whole effect of these shows in a dry run. */
    {VARIABLES_DRIVER, LIST("NVCC_PREPEND_FLAGS=*", "NVCC_APPEND_FLAGS=*", "NVCC_CCBIN=*",
                            "CICC_PATH=*", "CUDAFE_FLAGS=*", "PTXAS_FLAGS=*", "OCG_FLAGS=*")},
    /* Names that only look like members: build systems and images set them for their own use. */
    {VARIABLES_DRIVER,
     LIST("NVCC_THREADS=*", "NVCC_FLAGS=*", "NVCC_GENCODE=*", "NVCC_PREPEND_FLAGS_BACKUP=*",
          "NVCC_APPEND_FLAGS_BACKUP=*", "NVCC_WRAPPER_*")},
    {VARIABLES_CODE,
     LIST("NVCC_*", "CICC_*", "CUDAFE_*", "EDG_*", "PTXAS_*", "OCG_*", "NV_NVVM_VERSION=*",
          "_NVVM_BRANCH_=*", "LIBNVVM_*", "NVVM_*", "USR_INCLUDE=*")},
    /* Runtimes and images share these prefixes with the driver. */
    {VARIABLES_DRIVER, LIST("NV*", "CUDA*", "CICC*", "PTXAS*", "INCLUDES=*", "SYSTEM_INCLUDES=*",
                            "LIBRARIES=*", "compiler-bindir=*")},
    {0},
};

const struct driver driver_nvcc = {
    .names = LIST("nvcc", "nvcc.real"),
    .signatures = LIST("nvcc.profile"),
    .programs = LIST("sh", "cudafe++", "cicc", "ptxas", "fatbinary", "nvlink", "bin2c",
                     "__nvcc_device_query"),
    .hosts = {&driver_gcc, &driver_clang},
    .idle_clock_readers = LIST("cudafe++", "cicc"),
    .plan = plan,
    .host_option = "-Xcompiler=",
    .plans_wrappers = true,
    .variables = variables,
    .killed_messages = LIST("died due to signal 9"),
    .option_variables = LIST("NVCC_PREPEND_FLAGS=*", "NVCC_APPEND_FLAGS=*", "NVCC_CCBIN=*"),
    .architecture_list_macro = "__CUDA_ARCH_LIST__",
    .varies = always_varies,
};
