/* clang and hipcc. Each line of `-###` is a step: for HIP, a compile and a link for each
 * architecture, the bundler, and the host compile. */
#include "client/base/cause.h"
#include "client/drivers/arguments.h"
#include "client/drivers/cc_options.h"
#include "client/drivers/clang_offload.h"
#include "client/drivers/clang_options.h"
#include "client/drivers/driver.h"
#include "client/drivers/dry_run.h"
#include "client/drivers/words.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

struct temporary {
    const char *name; /* The driver's random one. */
    const char *arch;
    struct plan_file *file;
};

struct reading {
    struct planner *planner;
    const struct command *command;
    struct clang_options options;
    VEC(struct strings) lines;
    VEC(struct temporary) temporaries;
    const char *source;
};

static const char *const *const banner =
    LIST("Thread model: *", "InstalledDir: *", " (in-process)", "Build config: *",
         "* configuration file directory: *");

static bool is_diagnostic(const char *text)
{
    return strstr(text, "warning: ") || strstr(text, "note: ") || strstr(text, "remark: ");
}

static bool read_plan(struct reading *reading, const struct run *run, struct error *err)
{
    struct planner *planner = reading->planner;
    struct toolchain *toolchain = &planner->plan.toolchain;
    AUTO(buf) messages = {0};
    for (struct bytes rest = run->err, raw; bytes_next_line(&rest, &raw);) {
        const char *text =
            arena_copy(planner->arena, raw.data, raw.size - (raw.data[raw.size - 1] == '\n'));
        const char *version = strstr(text, "clang version ");
        struct strings line;
        if (text_starts(text, " \"")) {
            if (!words_of_shell(planner->arena, text, NULL, &line, err))
                return false;
            PUSH(planner->arena, &reading->lines, line);
        } else if (version && !toolchain->host_version) {
            toolchain->host_version =
                arena_printf(planner->arena, "clang %s", version + strlen("clang version "));
        } else if (text_starts(text, "Target: ")) {
            toolchain->target = text_after(text, "Target: ");
        } else if (strstr(text, "error: ")) {
            planner->observer->complaint = run->err;
            return DECLINE(err, CAUSE_COMPILE_ERROR, "%s rejects the command line",
                           path_base(reading->command->program));
        } else if (text_starts(text, "Configuration file: ")) {
            if (!clang_options_admit_file(&reading->options, planner,
                                          text_after(text, "Configuration file: "), err))
                return false;
        } else if (!toolchain->host_version || is_diagnostic(text)) {
            /* Until the version is printed, a dry run goes as a real one does. */
            buf_add(&messages, raw.data, raw.size);
        } else if (!text_matches(text, banner)) {
            return FAIL(err, ERR_UNSUPPORTED, "a line of the plan is not understood: %.200s", text);
        }
    }
    plan_add_printed(planner->arena, &planner->plan, run->out, buf_bytes(&messages));
    return reading->lines.count || FAIL(err, ERR_UNSUPPORTED, "the driver would run nothing");
}

static bool is_compile(const struct strings *line)
{
    return line->count > 3 && text_matches(line->items[1], LIST("-cc1", "-cc1as"));
}

/* The latest file of that name. */
static struct plan_file *known_temporary(const struct reading *reading, const char *name)
{
    for (size_t i = reading->temporaries.count; i--;)
        if (text_equal(reading->temporaries.items[i].name, name))
            return reading->temporaries.items[i].file;
    return NULL;
}

/* The name depends on the step's own architecture alone, so other architectures leave its key
 * be. */
static struct plan_file *new_temporary(struct reading *reading, struct step *step, const char *name)
{
    struct planner *planner = reading->planner;
    size_t number = 0;
    EACH (temporary, &reading->temporaries)
        number += text_equal(temporary->arch, step->arch);
    const char *suffix = strrchr(path_base(name), '.');
    const char *fixed = arena_printf(planner->arena, "%s.%zu%s", *step->arch ? step->arch : "host",
                                     number, suffix ? suffix : "");
    struct plan_file *file =
        step_add_output(planner->arena, step, plan_scratch_path(&planner->plan, fixed));
    PUSH(planner->arena, &reading->temporaries, (struct temporary){name, step->arch, file});
    return file;
}

/* A temporary file is written by the first line that names it, and read by the later ones. A line
 * that ends by writing over its input, as llvm-spirv's does, gets a new file for that. With
 * `rename` unset, only the inputs are noted. */
static void link_temporaries(struct reading *reading, struct step *step, struct strings *line,
                             bool rename)
{
    struct arena *arena = reading->planner->arena;
    const char *prefix = arena_printf(arena, "%s/", plan_temporary_dir(&reading->planner->plan));
    EACH (word, line) {
        AUTO(buf) renamed = {0};
        const char *rest = *word;
        bool writes =
            word == line->items + line->count - 1 && line->count > 2 && text_equal(word[-1], "-o");
        for (const char *at; (at = strstr(rest, prefix)); rest = at + strcspn(at, ",")) {
            const char *name = arena_copy(arena, at, strcspn(at, ","));
            struct plan_file *file = known_temporary(reading, name);
            if (file)
                step_add_input(arena, step, file);
            if (!rename)
                continue;
            if (!file || writes) {
                file = new_temporary(reading, step, name);
                /* lld writes such records only for bitcode, and the driver keeps none of them. */
                file->unwanted = strstr(*word, "-plugin-opt=opt-remarks-filename=") != NULL;
            }
            buf_printf(&renamed, "%.*s%s", (int)(at - rest), rest, file->path);
        }
        if (renamed.size)
            *word = arena_printf(arena, "%s%s", renamed.data, rest);
    }
}

static const char *architecture_of(struct arena *arena, const struct step *step,
                                   const struct strings *line)
{
    if (is_compile(line) && strings_have(line, "-fcuda-is-device"))
        return clang_device_architecture(arena, line);
    bool gathers = is_compile(line) ||
                   text_matches(step->tool, LIST("clang-offload-*", "llvm-offload-*", "fatbinary"));
    return gathers || step->inputs.count != 1 ? "" : step->inputs.items[0]->producer->arch;
}

/* Every pass of a unit writes the same dependency file, and the last one's stays. */
static void drop_depfile_unless_last(const struct reading *reading, struct strings *line)
{
    bool later = false;
    for (const struct strings *other = line + 1;
         other < reading->lines.items + reading->lines.count; other++)
        later |= strings_have(other, "-dependency-file");
    struct strings kept = {0};
    for (size_t i = 0; i < line->count; i++) {
        if (later && text_matches(line->items[i], LIST("-dependency-file", "-MT")))
            i++;
        else if (!later || !text_matches(line->items[i], LIST("-sys-header-deps", "-MP")))
            strings_push(reading->planner->arena, &kept, line->items[i]);
    }
    *line = kept;
}

static bool describe_compile(struct reading *reading, struct step *step, const struct strings *line,
                             const char **output, struct error *err)
{
    struct planner *planner = reading->planner;
    struct toolchain *toolchain = &planner->plan.toolchain;
    const char *language = arguments_value(line, LIST("-x"));
    *output = cc_options_sort(planner, step, line);
    step->traits.removes_on_failure = *output != NULL;
    if (step->depfile)
        planner->plan.depfile = step->depfile;
    if (!toolchain->host_tools.count)
        PUSH(planner->arena, &toolchain->host_tools, step->tools.items[0]);

    for (size_t i = 1; i + 1 < line->count; i++)
        if (text_equal(line->items[i], "-mlink-builtin-bitcode"))
            step_add_input(planner->arena, step, plan_new_file(planner->arena, line->items[i + 1]));

    /* The terminal's width reaches clang as an option. */
    struct strings keyed = {0};
    EACH (word, &step->options.keyed)
        strings_push(planner->arena,
                     text_starts(*word, "-fmessage-length=") ? &step->options.styling : &keyed,
                     *word);
    step->options.keyed = keyed;

    if (!strings_have(line, reading->source)) {
        step_bind(step, BIND_VERBATIM, NULL);
        return step->inputs.count ||
               FAIL(err, ERR_UNSUPPORTED,
                    "the command has several sources, or keeps its intermediate files");
    }
    step->source = reading->source;
    if (!language || text_matches(language, LIST("ir", "*cpp-output", "assembler*", "pcm")) ||
        strings_have(line, "-E")) {
        step_bind(step, BIND_VERBATIM, NULL);
        if (!plan_in_scratch(&planner->plan, step->source))
            step_add_input(planner->arena, step, plan_new_file(planner->arena, step->source));
        return true;
    }
    cc_options_add_pass(planner, step, line, LIST(NULL));
    toolchain->cxx = !text_matches(language, LIST("c", "c-header"));
    toolchain->header_dirs =
        cc_options_header_dirs(planner->arena, line, &step->command.env, toolchain->cxx);
    return true;
}

static bool add_step(struct reading *reading, struct strings *line, struct error *err)
{
    struct planner *planner = reading->planner;
    const char *program = line->items[0], *name = path_base(program);
    bool compile = is_compile(line), last = line == reading->lines.items + reading->lines.count - 1;
    if (!compile &&
        !text_matches(name, LIST("lld", "lld-*", "ld.lld*", "clang-offload-*", "llvm-offload-*",
                                 "clang-linker-wrapper*", "ptxas", "fatbinary", "as", "*-as",
                                 "llvm-link*", "llvm-spirv*", "amd-llvm-spirv")))
        return FAIL(err, ERR_UNSUPPORTED, "the plan runs %s", name);

    struct step *step =
        plan_add_step(planner->arena, &planner->plan, compile ? "clang" : name, reading->command);
    link_temporaries(reading, step, line, false);
    step->arch = architecture_of(planner->arena, step, line);
    link_temporaries(reading, step, line, true);
    drop_depfile_unless_last(reading, line);
    if (!tool_add_to_step(planner, step, program, err))
        return false;
    step->command.program = step->tools.items[0]->path;
    step->command.argv = *line;

    const char *output =
        arguments_value(line, LIST("-o", "-output", "-outputs", "--output-file", "--create"));
    if (compile && !describe_compile(reading, step, line, &output, err))
        return false;
    for (size_t i = 1; !compile && i < line->count; i++)
        strings_push(planner->arena,
                     last && output && text_ends(line->items[i], output) ? &step->options.naming
                                                                         : &step->options.keyed,
                     line->items[i]);
    if (!output && reading->lines.count == 1 && arguments_find(line, LIST("-fsyntax-only")))
        return true;
    if (!output || last == plan_in_scratch(&planner->plan, output))
        return FAIL(err, ERR_UNSUPPORTED, "the plan has several outputs, or none");
    if (last)
        planner->plan.output = step_add_output(planner->arena, step, output)->path;
    return true;
}

static bool plan(struct planner *planner, const struct command *command, struct error *err)
{
    struct strings words = arguments_expand(planner->arena, planner->plan.trace, &command->argv);
    struct reading reading = {
        .planner = planner, .command = command, .source = arguments_source(&words)};
    struct trace *trace = NULL;
    struct run run;
    if (!clang_options_admit(&reading.options, planner, command, &words, err) ||
        !drivers_dry_run(planner, command, "-###", &run, &trace, err) ||
        !read_plan(&reading, &run, err) ||
        !clang_options_check_plan(&reading.options, reading.lines.items, reading.lines.count,
                                  err)) {
        /* A line of nvcc's plan has Cubby's own arguments, which the driver may record. */
        if (err->code == ERR_UNSUPPORTED && !err->detail && reading.source &&
            plan_in_scratch(&planner->plan, reading.source))
            cause_give(err, CAUSE_OPTION);
        return false;
    }
    if (!reading.source)
        return FAIL(err, ERR_UNSUPPORTED, "the command names no source");
    /* A lone step's failure counts as the call's, and the driver comments on any but its own. */
    if (reading.lines.count == 1 && !is_compile(reading.lines.items))
        return FAIL(err, ERR_UNSUPPORTED, "the plan runs only %s",
                    path_base(reading.lines.items[0].items[0]));
    EACH (line, &reading.lines)
        if (!add_step(&reading, line, err))
            return false;
    return clang_describe_offload(planner, &command->env, &words, trace, err);
}

static const struct variable_rule variables[] = {
    /* The whole effect of these shows in a dry run. */
    {VARIABLES_DRIVER,
     LIST("CLANG_NO_DEFAULT_CONFIG=*", "HIPCC_COMPILE_FLAGS_APPEND=*", "HIPCC_LINK_FLAGS_APPEND=*",
          "HIPCC_VERBOSE=*", "HIP_CLANG_PATH=*", "HIP_CLANG_INCLUDE_PATH=*", "HIP_CLANG_LAUNCHER=*",
          "HIP_CLANG_HCC_COMPAT_MODE=*")},
    /* Names that only look like members: build systems and images set them for their own use. */
    {VARIABLES_DRIVER,
     LIST("CC_FOR_*", "CC_VERSION=*", "CC_ENABLE_DEBUG_OUTPUT=*", "CLANG_VERSION=*", "CLANG_PATH=*",
          "CLANG_FORMAT*", "CLANG_TIDY*", "LLVM_VERSION=*", "LLVM_DIR=*", "LLVM_PATH=*",
          "LLVM_HOME=*", "LLVM_ROOT=*", "LLVM_CONFIG=*", "LLVM_SYS_*", "LLVM_PROFILE_FILE=*",
          "LLVM_SYMBOLIZER_PATH=*")},
    {VARIABLES_CODE,
     LIST("CC_*", "CCC_*", "CLANG_*", "FORCE_CLANG_*", "LLVM_*", "LLD_*", "HIPCC_*", "HIP_CLANG_*",
          "OFFLOAD_BUNDLER_*", "COMPRESSED_BUNDLE_FORMAT_VERSION=*", "AS_SECURE_LOG_FILE=*")},
    /* Runtimes and images share these prefixes with the drivers. */
    {VARIABLES_DRIVER, LIST("RC_DEBUG_*", "SDKROOT=*", "HIP*", "HCC_*", "HSA_*", "ROCM*", "ROCR_*",
                            "AMD*", "DEVICE_LIB_PATH=*", "PERL*")},
    {0},
};

const struct driver driver_clang = {
    .names = LIST("clang", "clang++", "clang-1*", "clang-2*", "clang-3*", "clang++-*", "*-clang",
                  "*-clang++", "hipcc", "hipcc.bin", "hipcc.pl"),
    .plan = plan,
    .signatures = LIST("CCC_OVERRIDE_OPTIONS", "HIP_COMPILE_CXX_AS_HIP",
                       "Advanced Micro Devices, Inc. All rights reserved."),
    .programs = LIST("perl", "sh", "amdclang*", "amdllvm", "clang-offload-*",
                     "clang-linker-wrapper*", "llvm-*", "amd-llvm-spirv", "lld", "lld-*", "ld.lld*",
                     "llc", "opt", "as", "*-as", "objcopy", "*-objcopy", "ptxas", "fatbinary",
                     "amdgpu-arch", "nvptx-arch", "offload-arch"),
    .hosts = {&driver_clang},
    .script_name = "hipcc", /* Until ROCm 6. */
    .script_language = "perl",
    .variables = variables,
    .killed_messages = LIST("unable to execute command: Killed"),
    .option_variables =
        LIST("HIPCC_COMPILE_FLAGS_APPEND=*", "HCC_AMDGPU_TARGET=*", "CCC_OVERRIDE_OPTIONS=*"),
    .steps_start_programs = true,
};
