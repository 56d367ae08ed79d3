/* nvcc. `--dryrun` prints variables and shell commands: the host compiler preprocesses once for the
 * host and once for each architecture; cudafe++, cicc, ptxas and fatbinary follow; and the host
 * compiler makes the object. */
#include "client/drivers/nvcc.h"

#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/drivers/nvcc_files.h"
#include "client/keys/tool.h"
#include "client/steps/outline.h"
#include "client/steps/pass.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <string.h>

struct reading {
    struct build *build;
    struct nvcc_options options;
    struct nvcc_script script;
    struct nvcc_files files;
    const char *stub; /* The one stub file that the host compile includes. */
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
    return arena_printf(reading->build->arena, "%.*s%s",
                        (int)(strstr(word, build_temporary_dir(reading->build)) - word), word,
                        path);
}

static bool has_temporary(const struct reading *reading, const char *word)
{
    return nvcc_files_mention(word) && strstr(word, build_temporary_dir(reading->build));
}

/* As for the call's own compiler, a link to a cache that stands in for it is skipped. */
static bool host_command(struct reading *reading, const struct strings *words,
                         struct command *command, struct error *err)
{
    struct build *build = reading->build;
    *command = (struct command){tool_search(build, words->items[0], &reading->script.env), *words,
                                reading->script.env};
    if (command->program && call_is_cache(build->arena, command->program)) {
        command->program =
            tool_search_past_caches(build, path_base(words->items[0]), &command->env);
        command->argv.items[0] = command->program ? command->program : words->items[0];
    }
    *command = drivers_with_prefix_maps(build, command);
    return command->program || FAIL(err, ERR_UNSUPPORTED, "%s is not on PATH", words->items[0]);
}

static bool add_pass(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct build *build = reading->build;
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
    const struct driver *host = driver_for(build->arena, command.program);
    text->pass = plan_add_pass(build->arena, &build->plan, &command, text->file->path);
    text->pass->wrapped = !host;
    text->pass->resolves_paths = host && host->resolves_paths;
    return true;
}

/* A file is written by the first line that gives its path, and read by the later ones. */
static bool link_word(struct reading *reading, struct step *step, const char **word,
                      struct error *err)
{
    struct arena *arena = reading->build->arena;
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

static bool add_tool_step(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct build *build = reading->build;
    struct strings *words = &line->words;
    struct step *step = plan_add_step(build->arena, &build->plan, path_base(words->items[0]),
                                      &(struct command){NULL, *words, reading->script.env});
    step->arch = architecture_of(words);
    EACH (word, words) {
        if (nvcc_files_mention(*word) && !link_word(reading, step, word, err))
            return false;
        /* With line information, fatbinary is given the source's path as a label. */
        if (text_starts(*word, "--ident=") && build->call->settings.paths == PATHS_RELATIVE)
            *word = arena_printf(build->arena, "--ident=%s", path_base(*word + strlen("--ident=")));
    }
    if (!tool_add_to_step(build, step, words->items[0], err))
        return false;
    step->command.program = step->tools.items[0]->path;
    if (text_matches(step->tool, LIST("cudafe++", "cicc"))) {
        if (!step->pass)
            return FAIL(err, ERR_UNSUPPORTED, "%s reads no preprocessed text", step->tool);
        nvcc_polish_plan(build, step);
        if (step->again &&
            (!step->source || !arguments_value(words, LIST("--module_id_file_name"))))
            return FAIL(err, ERR_UNSUPPORTED, "%s makes a module id in an unknown way", step->tool);
    } else if (!step->inputs.count) {
        return FAIL(err, ERR_UNSUPPORTED, "%s reads the source itself", step->tool);
    }

    const char *output = arguments_value(words, LIST("-o", "--create", "-olto"));
    bool final = output && !build_in_scratch(build, output);
    if (final)
        build->plan.output = step_add_output(build->arena, step, output)->path;
    /* The output's name reaches debug information. */
    if (final && strings_have(words, "-g"))
        step_bind(step, BIND_VERBATIM, "-G");
    for (size_t i = 1; i < words->count; i++)
        strings_push(build->arena,
                     final && text_ends(words->items[i], output) ? &step->naming : &step->keyed,
                     words->items[i]);
    return true;
}

/* The generated source includes the stub of the last architecture and the embedded fatbin. */
static void give_generated_inputs(struct reading *reading, struct step *step)
{
    struct build *build = reading->build;
    EACH (file, &reading->files.files) {
        if (text_ends(file->name, ".fatbin.c"))
            step_add_input(build->arena, step, file->file);
        if (text_equal(file->name, reading->stub)) {
            struct plan_file *alias = plan_new_file(
                build->arena,
                build_scratch_path(build, nvcc_files_shared_name(&reading->files, file->name)));
            *alias = (struct plan_file){.path = alias->path,
                                        .producer = file->file->producer,
                                        .same = file->file,
                                        .marked = true};
            step_add_input(build->arena, step, alias);
        }
    }
}

/* Plans the host compile that `planned` describes, with the command that really does it. */
static bool plan_host_compile(struct build *build, const struct step *planned,
                              const struct command *command, struct error *err)
{
    size_t first = build->plan.steps.count;
    if (!drivers_plan_inner(build, command, err))
        return false;
    struct step *step = build->plan.steps.items[first];
    EACH (input, &planned->inputs)
        step_add_input(build->arena, step, *input);
    if (planned->inputs.count && step->pass)
        outline_plan(build, step, planned->source);
    return true;
}

static bool add_host_compile(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct build *build = reading->build;
    struct nvcc_file *source = NULL;
    EACH (word, &line->words)
        if (has_temporary(reading, *word)) {
            if (!(source = nvcc_files_find(&reading->files, nvcc_files_mention(*word))))
                return FAIL(err, ERR_UNSUPPORTED, "the host compiler's output is not the last");
            *word = source->file->path;
        }
    if (source) {
        strings_push(
            build->arena, &line->words,
            arena_printf(build->arena, "-fdebug-prefix-map=%s=" SCRATCH_ALIAS, build->scratch));
        /* A driver plans only for a source that exists. */
        if (!file_write(source->file->path, bytes_of(""), 0666, err))
            return false;
    }
    struct step planned = {.source = source ? source->file->path : build->places.source};
    if (!host_command(reading, &line->words, &planned.command, err))
        return false;
    if (source) {
        step_add_input(build->arena, &planned, source->file);
        give_generated_inputs(reading, &planned);
    }
    if ((reading->host_known = driver_for(build->arena, planned.command.program)))
        return plan_host_compile(build, &planned, &planned.command, err);

    const char *output = arguments_value(&line->words, LIST("-o"));
    planned.tool = path_base(line->words.items[0]);
    planned.arch = "";
    planned.plan_started = plan_host_compile;
    *plan_add_step(build->arena, &build->plan, planned.tool, &planned.command) = planned;
    build->plan.output = output;
    return true;
}

/* For -ptx, -cubin and -fatbin, the plan names the host compiler only as a preprocessor. Behind a
 * wrapper it is known only once that has run, so the first pass runs now. */
static bool describe_host(struct reading *reading, struct error *err)
{
    struct build *build = reading->build;
    struct plan before = build->plan;
    struct pass *pass = before.passes.count ? before.passes.items[0] : NULL;
    if (pass && pass->wrapped && !pass_run(build, pass, err)) {
        build_decline(build, CAUSE_COMPILE_ERROR);
        return false;
    }
    if (!pass || (pass->wrapped && !pass->started.program))
        return true;
    struct command command = build_command(build, pass->wrapped ? pass->started : pass->command);
    struct strings words = {0};
    EACH (word, &command.argv)
        strings_push(build->arena, &words,
                     text_equal(*word, "-E")          ? "-c"
                     : build_in_scratch(build, *word) ? "unused.o"
                                                      : *word);
    command.argv = words;
    if (!drivers_plan_inner(build, &command, err))
        return false;
    before.toolchain = build->plan.toolchain;
    build->plan = before;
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
    struct build *build = reading->build;
    struct toolchain *toolchain = &build->plan.toolchain;
    const char *cicc_dir = env_get(&reading->script.env, "CICC_PATH");
    const char *names[] = {reading->options.command.program, "cudafe++",
                           cicc_dir ? path_join(build->arena, cicc_dir, "cicc") : "cicc", "ptxas",
                           "fatbinary"};
    for (size_t i = 0; i < COUNT(names); i++) {
        struct tool *tool = NULL;
        if (!tool_load(build, names[i], &reading->script.env, &tool, err))
            return false;
        PUSH(build->arena, &toolchain->gpu_tools, tool);
    }
    toolchain->gpu_name = "nvcc";
    toolchain->gpu_version = version_of(build->arena, &reading->script.lines.items[0].words);
    toolchain->device_libraries = env_get(&reading->script.env, "NVVMIR_LIBRARY_DIR");
    return true;
}

static bool add_line(struct reading *reading, struct nvcc_line *line, struct error *err)
{
    struct build *build = reading->build;
    if (line->depfile) {
        nvcc_depfile_plan(build, &reading->options.words, line->depfile);
        return true;
    }
    const char *name = path_base(line->words.items[0]);
    if (build->plan.output)
        return FAIL(err, ERR_UNSUPPORTED, "the plan has several outputs");
    if (text_matches(name, LIST("cudafe++", "cicc", "ptxas", "fatbinary")))
        return add_tool_step(reading, line, err);
    if (strings_have(&line->words, "-E"))
        return add_pass(reading, line, err);
    if (strings_have(&line->words, "-c"))
        return add_host_compile(reading, line, err);
    return FAIL(err, ERR_UNSUPPORTED, "the plan runs %s", name);
}

static bool plan(struct build *build, const struct command *command, struct error *err)
{
    struct reading reading = {.build = build, .options = nvcc_options_read(build, command)};
    nvcc_files_start(&reading.files, build);
    if (!arguments_screen(build, &reading.options.words, &reading.options.command.env, err) ||
        !nvcc_script_read(&reading.script, build, &reading.options, err))
        return false;
    EACH (line, &reading.script.lines)
        if (!add_line(&reading, line, err))
            return false;
    if (!build->plan.output || !build->plan.steps.count)
        return FAIL(err, ERR_UNSUPPORTED, "the plan has no output");
    strings_push(build->arena, &build->plan.notes,
                 places_unit_name(&build->places, build->plan.output, true));
    strings_push(build->arena, &build->plan.notes,
                 build->places.root_known ? "rooted" : "rootless");
    return nvcc_polish_finish(build, err) && (reading.host_known || describe_host(&reading, err)) &&
           describe_toolkit(&reading, err);
}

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
    .varies = true,
};
