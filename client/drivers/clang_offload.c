#include "client/drivers/clang_offload.h"

#include "client/drivers/arguments.h"
#include "client/drivers/clang_split.h"
#include "client/keys/key.h"
#include "client/keys/libraries.h"
#include "client/keys/tool.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <string.h>

/* Stands for the unit id until the text is known. */
#define PENDING_ID "-cuid=pending"

/* From this version on, every HIP object defines a global symbol named after its id. */
enum {
    FIRST_CLANG_WITH_ID_SYMBOL = 16
};

const char *clang_device_architecture(struct arena *arena, const struct strings *line)
{
    const char *name = arguments_value(line, LIST("-target-cpu"));
    if (!name)
        return "generic";
    for (size_t i = 1; i + 1 < line->count; i++) {
        const char *feature = line->items[i + 1];
        if (text_equal(line->items[i], "-target-feature") &&
            text_matches(feature, LIST("*xnack", "*sramecc")))
            name = arena_printf(arena, "%s:%s%c", name, feature + 1, feature[0]);
    }
    return name;
}

static void replace_id(struct strings *list, const char *option)
{
    EACH (word, list)
        if (text_starts(*word, "-cuid="))
            *word = option;
}

static void set_id(struct plan *plan, const char *option)
{
    EACH (step, &plan->steps) {
        replace_id(&(*step)->keyed, option);
        replace_id(&(*step)->command.argv, option);
    }
}

/* The driver's own id hashes every argument, the list of architectures too. */
static void derive_id(struct build *build, const char *unit)
{
    struct key key;
    key_start(&key, "unit id");
    key_add_text(&key, "unit", unit);
    EACH (step, &build->plan.steps)
        if ((*step)->pass && !*(*step)->arch)
            key_add_digest(&key, "text", &(*step)->pass->unit.digest);
    struct digest digest = key_finish(&key);
    set_id(&build->plan, arena_printf(build->arena, "-cuid=%.16s", digest_hex(&digest).text));
}

static bool preprocessed(struct build *build, struct error *err)
{
    (void)err;
    const struct offload *offload = build->plan.driver_data;
    if (offload->unit)
        derive_id(build, offload->unit);
    clang_split_steps(build);
    return true;
}

/* Returns the unit's name. */
static const char *take_over_id(struct build *build, const struct strings *line)
{
    const char *version = build->plan.toolchain.host_version;
    bool unused = !strings_have(line, "-fgpu-rdc") && version &&
                  strtol(version + strlen("clang "), NULL, 10) < FIRST_CLANG_WITH_ID_SYMBOL;
    const char *name = unused ? "" : places_unit_name(&build->places, build->plan.output, false);
    strings_push(build->arena, &build->plan.notes, name);
    set_id(&build->plan, PENDING_ID);
    return name;
}

static void add_gpu_tool(struct build *build, struct tool *tool)
{
    struct toolchain *toolchain = &build->plan.toolchain;
    EACH (known, &toolchain->gpu_tools)
        if (*known == tool)
            return;
    PUSH(build->arena, &toolchain->gpu_tools, tool);
}

static bool add_driver_files(struct build *build, const struct trace *trace,
                             const struct strings *env, struct error *err)
{
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        const char *name = path_base(access->path);
        struct tool *tool = NULL;
        if (!text_starts(name, "hipcc") || !access_reads_file(access) ||
            access->seen->type != FILE_PROGRAM)
            continue;
        if (!tool_load(build,
                       strchr(access->path, '/') ? access->path
                                                 : arena_printf(build->arena, "./%s", name),
                       env, &tool, err))
            return false;
        build->plan.toolchain.gpu_name = "hipcc";
        add_gpu_tool(build, tool);
    }
    return true;
}

static const char *runtime_version(struct build *build)
{
    EACH (dir, &build->plan.toolchain.header_dirs) {
        const char *header = path_join(build->arena, *dir, "hip/hip_version.h");
        const char *major = libraries_macro(build->arena, header, "HIP_VERSION_MAJOR");
        const char *minor =
            major ? libraries_macro(build->arena, header, "HIP_VERSION_MINOR") : NULL;
        if (minor) {
            /* An audit's replay needs it, even if the unit does not include it. */
            trace_add(build_new_trace(build), header, ACCESS_READ);
            return arena_printf(build->arena, "%s.%s", major, minor);
        }
    }
    return NULL;
}

bool clang_describe_offload(struct build *build, const struct strings *env,
                            const struct strings *words, const struct trace *trace,
                            struct error *err)
{
    struct plan *plan = &build->plan;
    struct toolchain *toolchain = &plan->toolchain;
    const struct step *unit = NULL;
    EACH (step, &plan->steps) {
        const char *language = arguments_value(&(*step)->command.argv, LIST("-x"));
        const char *library =
            arguments_value(&(*step)->command.argv, LIST("-mlink-builtin-bitcode"));
        if ((*step)->pass && language && text_matches(language, LIST("hip", "cuda")))
            unit = *step;
        if (library)
            toolchain->device_libraries = path_dir(build->arena, library);
    }
    if (!add_driver_files(build, trace, env, err))
        return false;
    if (!unit)
        return true;

    const struct strings *line = &unit->command.argv;
    bool hip = text_equal(arguments_value(line, LIST("-x")), "hip");
    if (!toolchain->gpu_name)
        toolchain->gpu_name = "offload tools";
    toolchain->gpu_version =
        hip ? runtime_version(build) : arguments_value(line, LIST("-target-sdk-version"));
    EACH (step, &plan->steps)
        if (!text_equal((*step)->tool, "clang"))
            add_gpu_tool(build, (*step)->tools.items[0]);
    struct offload *offload = NEW(build->arena, struct offload);
    if (!arguments_find(words, LIST("-cuid=*", "-fuse-cuid=none")))
        offload->unit = take_over_id(build, line);
    plan->driver_data = offload;
    plan->preprocessed = preprocessed;
    return true;
}
