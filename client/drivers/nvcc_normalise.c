/* The module id names a unit's internal symbols. nvcc makes it from the source's path and the first
 * strong symbol that the unit defines. The path is cut to its base name, except in relocatable
 * code, which exports names with the id: there the source's name in the project and its contents
 * stand for it. A unit without a strong symbol gets the process id instead. That id is replaced: by
 * a constant if no symbol carries it, or else by one derived from the unit's name and text, with
 * which the step runs a second time.
 *
 * Where the plan has no cudafe++, as for -ptx, cicc would keep its id to itself, so it is given
 * one. */
#include "client/drivers/arguments.h"
#include "client/drivers/nvcc.h"
#include "client/drivers/portable_options.h"
#include "client/plan/markers.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>
#include <unistd.h>

#define GENERATES_ID "--gen_module_id_file"
#define ASKS_FOR_ID '?'

static const char *id_file(const struct step *step)
{
    return arguments_value(&step->command.argv, LIST("--module_id_file_name"));
}

/* A random id ends in "_CHECKSUM_PID". Returns the length of what comes before, or 0. */
static size_t stable_length(const char *id)
{
    enum {
        CHECKSUM = 8
    };
    const char *pid = strrchr(id, '_');
    if (!pid || !pid[1] || pid[1 + strspn(pid + 1, "0123456789")] || pid - id <= CHECKSUM)
        return 0;
    const char *checksum = pid - CHECKSUM;
    return checksum[-1] == '_' && strspn(checksum, "0123456789abcdef") == CHECKSUM
               ? (size_t)(checksum - id)
               : 0;
}

/* Every unit has the id once in a macro that it need not use. */
static bool names_a_symbol(const char *text, const char *id)
{
    static const char macro[] = "#define _NV_ANON_NAMESPACE _GLOBAL__N_";
    for (const char *at = text; (at = strstr(at, id)); at++)
        if ((size_t)(at - text) < strlen(macro) || !text_starts(at - strlen(macro), macro))
            return true;
    return false;
}

static bool settle_id(const struct plan *plan, const struct step *step, struct error *err)
{
    struct arena *arena = plan->arena;
    AUTO(buf) id = {0};
    if (!file_read(id_file(step), &id, err))
        return false;
    int stable = (int)stable_length(id.data);
    if (!stable)
        return true;

    struct strings texts = {0};
    bool needed = strings_have(&step->command.argv, "--device-c");
    EACH (output, &step->outputs) {
        AUTO(buf) text = {0};
        if (!(*output)->unwanted && !file_read((*output)->path, &text, err))
            return false;
        strings_push(arena, &texts, arena_strdup(arena, buf_text(&text)));
        needed |=
            strlen(buf_text(&text)) != text.size || (!text_equal((*output)->path, id_file(step)) &&
                                                     names_a_symbol(buf_text(&text), id.data));
    }
    for (size_t i = 0; i < step->outputs.count; i++) {
        const char *path = step->outputs.items[i]->path;
        const char *request = text_equal(path, id_file(step))
                                  ? arena_printf(arena, "%c%.*s", ASKS_FOR_ID, stable, id.data)
                                  : "";
        const char *text = needed ? request
                                  : text_replace(arena, texts.items[i], id.data,
                                                 arena_printf(arena, "%.*s0", stable, id.data));
        if (!file_write(path, bytes_of(text), 0666, err))
            return false;
    }
    return true;
}

static struct strings without(struct arena *arena, const struct strings *list, const char *word)
{
    struct strings kept = {0};
    EACH (item, list)
        if (!text_equal(*item, word))
            strings_push(arena, &kept, *item);
    return kept;
}

static const char *linkable_name(const struct plan *plan, struct step *step)
{
    step->traits.names_root |= !plan->roots.project_known;
    return roots_unit_name(&plan->roots, plan->output, false);
}

/* Turns the step's id file from an output into an input that holds `prefix` and a hash. */
static bool give_id(const struct plan *plan, struct step *step, const char *prefix,
                    const char *name, const struct digest *text, struct error *err)
{
    struct arena *arena = plan->arena;
    const char *path = id_file(step);
    struct key key;
    key_start(&key, "unit id");
    key_add_text(&key, "unit", name);
    if (text)
        key_add_digest(&key, "text", text);
    struct digest digest = key_finish(&key);

    step->command.argv = without(arena, &step->command.argv, GENERATES_ID);
    step->options.keyed = without(arena, &step->options.keyed, GENERATES_ID);
    /* The lists are shared with the plan's step. */
    struct step before = *step;
    step->outputs = step->inputs = (__typeof__(step->inputs)){0};
    EACH (output, &before.outputs)
        if (!text_equal((*output)->path, path))
            PUSH(arena, &step->outputs, *output);
    EACH (input, &before.inputs)
        PUSH(arena, &step->inputs, *input);
    step_add_input(arena, step, plan_new_file(arena, path));
    return file_write(path,
                      bytes_of(arena_printf(arena, "%s%.16s", prefix, digest_hex(&digest).text)),
                      0666, err);
}

static bool supply_id(const struct plan *plan, struct step *step, bool *repeat, struct error *err)
{
    AUTO(buf) id = {0};
    if (!file_read(id_file(step), &id, err))
        return false;
    *repeat = id.data[0] == ASKS_FOR_ID;
    return !*repeat || give_id(plan, step, id.data + 1, linkable_name(plan, step),
                               &step->text->unit.digest, err);
}

/* cicc puts the directory before a name that it was given in mapped form. */
static const char *mapped_name(const struct plan *plan, const struct step *step, const char *path)
{
    const char *in_cwd = path_below(path, plan->call->cwd),
               *in_pwd = path_below(path, plan->call->pwd);
    EACH (file, &step->text->unit.files)
        if (file->alias && (text_equal(file->alias, in_cwd) || text_equal(file->alias, in_pwd)))
            return file->alias;
    return step_map_path(plan->arena, step, MAP_DEBUG, path);
}

/* PTX names its sources in lines such as `.file 1 "/src/a.cu"`. Unless a time and a size follow,
 * ptxas copies both from the file, and a fresh checkout would give another object. */
static bool settle_file_lines(const struct plan *plan, const struct step *step, const char *ptx,
                              struct error *err)
{
    AUTO(buf) text = {0};
    AUTO(buf) out = {0};
    AUTO(buf) path = {0};
    if (!file_read(ptx, &text, err))
        return false;
    for (struct bytes rest = buf_bytes(&text), line; bytes_next_line(&rest, &line);) {
        const char *open =
            text_starts(line.data, "\t.file\t") ? memchr(line.data, '"', line.size) : NULL;
        const char *close = open ? memrchr(line.data, '"', line.size) : NULL;
        if (open == close) {
            buf_add(&out, line.data, line.size);
            continue;
        }
        marker_unescape((struct bytes){open + 1, (size_t)(close - open - 1)}, &path);
        const char *mapped = mapped_name(plan, step, buf_text(&path));
        buf_add(&out, line.data, (size_t)(open + 1 - line.data));
        if (mapped && mapped != buf_text(&path))
            marker_escape(mapped, &out);
        else
            buf_add(&out, open + 1, (size_t)(close - open - 1));
        buf_add_text(&out, plan_in_scratch(plan, ptx) ? "\", 1, 1\n" : "\"\n");
    }
    return file_write(ptx, buf_bytes(&out), 0666, err);
}

static bool normalise(const struct plan *plan, const struct step *step, struct error *err)
{
    const char *ptx = arguments_value(&step->command.argv, LIST("-o"));
    if (ptx && (step->binds & (BIND_DEBUG | BIND_VERBATIM)) &&
        !strings_have(&step->command.argv, "--emit-optix-ir") &&
        !strings_have(&step->command.argv, "-lto") && !settle_file_lines(plan, step, ptx, err))
        return false;
    return !strings_have(&step->command.argv, GENERATES_ID) || settle_id(plan, step, err);
}

/* These tools take no prefix maps, so Cubby applies those of `paths = relative` for them. */
static void add_maps(const struct plan *plan, struct step *step)
{
    struct relative_names names = roots_relative_names(&plan->roots, &plan->call->command.argv);
    EACH (map, &names)
        PUSH(plan->arena, &step->options.maps,
             (struct prefix_map){map->path, map->name, MAP_DEBUG | MAP_MACRO});
}

static void bind_debug_information(struct step *step)
{
    const struct strings *argv = &step->command.argv;
    if (strings_have(argv, "-g")) {
        step_bind(step, BIND_VERBATIM, "-G");
    } else if (arguments_find(argv, LIST("-olto", "-lto", "--emit-optix-ir"))) {
        /* Such code depends on its folder, and only in PTX can paths be found or rewritten. */
        step_bind(step, BIND_VERBATIM, "LTO or OptiX code");
    } else if (strings_have(argv, "-generate-line-info")) {
        step_bind(step, BIND_DEBUG, "-lineinfo");
    }
}

/* PTX spells a string as "47, 115, 114". */
static const char *as_ptx_bytes(struct arena *arena, const char *text)
{
    AUTO(buf) bytes = {0};
    for (const char *at = text; *at; at++)
        buf_printf(&bytes, "%s%u", at == text ? "" : ", ", (unsigned char)*at);
    return arena_strdup(arena, buf_text(&bytes));
}

/* The first strong symbol is not enough: two shared libraries of one program may both define it. */
static const char *path_for_id(const struct plan *plan, struct step *step, const char *path)
{
    struct digest source;
    if (!strings_have(&step->command.argv, "--device-c"))
        return path_base(path);
    if (!plan->roots.project_known || !plan_source_digest(plan, &source)) {
        step->traits.names_root = true;
        return path;
    }
    struct key key;
    key_start(&key, "unit path");
    key_add_text(&key, "name", roots_source_name(&plan->roots));
    key_add_digest(&key, "source", &source);
    struct digest digest = key_finish(&key);
    return arena_printf(plan->arena, "%.16s/%s", digest_hex(&digest).text, path_base(path));
}

void nvcc_normalise_plan(const struct plan *plan, struct step *step)
{
    struct strings *argv = &step->command.argv;
    for (size_t i = 1; i + 1 < argv->count; i++)
        if (text_equal(argv->items[i], "--orig_src_path_name"))
            argv->items[i + 1] = path_for_id(plan, step, argv->items[i + 1]);
    step->source = arguments_value(argv, LIST("--orig_src_file_name"));
    step->hooks.normalise = normalise;
    step->hooks.encode = text_equal(step->tool, "cicc") ? as_ptx_bytes : NULL;
    step->hooks.probe = text_equal(step->tool, "cicc") ? nvcc_probe : NULL;
    step->traits.follows_layout = text_equal(step->tool, "cicc");
    if (strings_have(argv, GENERATES_ID))
        step->hooks.retry = supply_id;
    if (plan->call->settings.paths == PATHS_RELATIVE)
        add_maps(plan, step);
    if (text_equal(step->tool, "cicc"))
        bind_debug_information(step);
    EACH (word, argv)
        if (!portable_edg_option(*word) && !(step->binds & BIND_VERBATIM))
            step_bind(step, BIND_VERBATIM, *word);
}

bool nvcc_normalise_finish(const struct plan *plan, struct error *err)
{
    EACH (item, &plan->steps) {
        struct step *step = *item;
        if (!step->hooks.retry || !text_equal(step->tool, "cicc"))
            continue;
        /* Only relocatable code is linked with other units. */
        bool linked = strings_have(&step->command.argv, "--device-c");
        EACH (output, &step->outputs)
            if (text_equal((*output)->path, id_file(step)))
                (*output)->producer = NULL;
        step->hooks.retry = NULL;
        if (!give_id(plan, step, "_", linked ? linkable_name(plan, step) : path_base(step->source),
                     NULL, err))
            return false;
    }
    return true;
}
