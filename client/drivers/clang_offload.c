#include "client/drivers/clang_offload.h"

#include "client/drivers/arguments.h"
#include "client/drivers/clang_probe.h"
#include "client/plan/libraries.h"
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
        return text_equal(arguments_value(line, LIST("-triple")), "spirv64-amd-amdhsa")
                   ? "amdgcnspirv"
                   : "generic";
    for (size_t i = 1; i + 1 < line->count; i++) {
        const char *feature = line->items[i + 1];
        if (text_equal(line->items[i], "-target-feature") &&
            text_matches(feature, LIST("*xnack", "*sramecc")))
            name = arena_printf(arena, "%s:%s%c", name, feature + 1, feature[0]);
    }
    return name;
}

static struct strings with_id(struct arena *arena, const struct strings *list, const char *option)
{
    struct strings changed = {0};
    EACH (word, list)
        strings_push(arena, &changed, text_starts(*word, "-cuid=") ? option : *word);
    return changed;
}

static void set_id(struct arena *arena, struct step *step, const char *option)
{
    step->options.keyed = with_id(arena, &step->options.keyed, option);
    step->command.argv = with_id(arena, &step->command.argv, option);
}

/* An id names the unit among all that are linked together, so it follows the host's text. But
 * device code that this plan links and embeds meets no other, and the host seeks nothing in it by
 * the id. If that id followed the text too, no edit would leave the device code as it was. */
static bool has_own_id(const struct plan *plan, const struct step *step)
{
    bool embedded = false;
    EACH (other, &plan->steps)
        embedded |= strings_have(&(*other)->command.argv, "-fcuda-include-gpubinary");
    return embedded && clang_probe_fits(plan, step);
}

/* The driver's own id hashes every argument, the list of architectures too. The plan's
 * `driver_data` is the unit's name. */
static void derive_id(const struct plan *plan, const struct observations *observations,
                      struct step *step)
{
    struct key key;
    key_start(&key, "unit id");
    key_add_text(&key, "unit", plan->driver_data);
    EACH (host, &plan->steps)
        if ((*host)->pass && !*(*host)->arch && !has_own_id(plan, step))
            key_add_digest(&key, "text",
                           &observations_of(observations, (*host)->pass)->unit.digest);
    struct digest digest = key_finish(&key);
    set_id(plan->arena, step, arena_printf(plan->arena, "-cuid=%.16s", digest_hex(&digest).text));
}

/* Returns the unit's name. */
static const char *take_over_id(struct planner *planner, const struct strings *line)
{
    const char *version = planner->plan.toolchain.host_version;
    bool unused = !strings_have(line, "-fgpu-rdc") && version &&
                  strtol(version + strlen("clang "), NULL, 10) < FIRST_CLANG_WITH_ID_SYMBOL;
    const char *name =
        unused ? "" : roots_unit_name(&planner->plan.roots, planner->plan.output, false);
    strings_push(planner->arena, &planner->plan.notes, name);
    EACH (step, &planner->plan.steps) {
        set_id(planner->arena, *step, PENDING_ID);
        (*step)->hooks.complete = derive_id;
        if (has_own_id(&planner->plan, *step))
            strings_push(planner->arena, &planner->plan.notes, (*step)->arch);
    }
    return name;
}

static void add_gpu_tool(struct planner *planner, struct tool *tool)
{
    struct toolchain *toolchain = &planner->plan.toolchain;
    EACH (known, &toolchain->gpu_tools)
        if (*known == tool)
            return;
    PUSH(planner->arena, &toolchain->gpu_tools, tool);
}

static bool add_driver_files(struct planner *planner, const struct trace *trace,
                             const struct strings *env, struct error *err)
{
    EACH (item, &trace->accesses) {
        const struct access *access = *item;
        const char *name = path_base(access->path);
        struct tool *tool = NULL;
        if (!text_starts(name, "hipcc") || !access_reads_file(access) ||
            access->seen->type != FILE_PROGRAM)
            continue;
        if (!tool_load(planner,
                       strchr(access->path, '/') ? access->path
                                                 : arena_printf(planner->arena, "./%s", name),
                       env, &tool, err))
            return false;
        planner->plan.toolchain.gpu_name = "hipcc";
        add_gpu_tool(planner, tool);
    }
    return true;
}

static const char *runtime_version(struct planner *planner)
{
    EACH (dir, &planner->plan.toolchain.header_dirs) {
        const char *header = path_join(planner->arena, *dir, "hip/hip_version.h");
        const char *major = libraries_macro(planner->arena, header, "HIP_VERSION_MAJOR");
        const char *minor =
            major ? libraries_macro(planner->arena, header, "HIP_VERSION_MINOR") : NULL;
        if (minor) {
            /* An audit's replay needs it, even if the unit does not include it. */
            trace_add(observer_new_trace(planner->observer), header, ACCESS_READ);
            return arena_printf(planner->arena, "%s.%s", major, minor);
        }
    }
    return NULL;
}

bool clang_describe_offload(struct planner *planner, const struct strings *env,
                            const struct strings *words, const struct trace *trace,
                            struct error *err)
{
    struct plan *plan = &planner->plan;
    struct toolchain *toolchain = &plan->toolchain;
    const struct step *unit = NULL;
    EACH (step, &plan->steps) {
        const char *language = arguments_value(&(*step)->command.argv, LIST("-x"));
        const char *library =
            arguments_value(&(*step)->command.argv, LIST("-mlink-builtin-bitcode"));
        if ((*step)->pass && language && text_matches(language, LIST("hip", "cuda")))
            unit = *step;
        if (library)
            toolchain->device_libraries = path_dir(planner->arena, library);
    }
    if (!add_driver_files(planner, trace, env, err))
        return false;
    if (!unit)
        return true;

    const struct strings *line = &unit->command.argv;
    bool hip = text_equal(arguments_value(line, LIST("-x")), "hip");
    if (!toolchain->gpu_name)
        toolchain->gpu_name = "offload tools";
    toolchain->gpu_version =
        hip ? runtime_version(planner) : arguments_value(line, LIST("-target-sdk-version"));
    /* The tools for SPIR-V are in their own steps' keys, and must not change the others'. */
    EACH (step, &plan->steps)
        if (!text_equal((*step)->tool, "clang") && !text_equal((*step)->arch, "amdgcnspirv"))
            add_gpu_tool(planner, (*step)->tools.items[0]);
    if (!arguments_find(words, LIST("-cuid=*", "-fuse-cuid=none")))
        plan->driver_data = take_over_id(planner, line);
    EACH (step, &plan->steps)
        if (clang_probe_fits(plan, *step))
            (*step)->hooks.probe = clang_probe;
    return true;
}
