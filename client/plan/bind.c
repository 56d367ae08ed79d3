#include "client/plan/bind.h"

#include "client/plan/builtins.h"
#include "client/plan/conversions.h"
#include "client/plan/directives.h"
#include "common/file.h"
#include "common/path.h"
#include "common/text.h"

/* False if two files would get one name, which could not be turned back into their paths. */
static bool give_aliases(struct arena *arena, const struct step *step)
{
    struct unit_text *unit = &step->text->unit;
    AUTO(table) taken = {0};
    EACH (file, &unit->files) {
        const char *name = step_map_path(arena, step, MAP_MACRO, file->path);
        if (!name || table_get(&taken, bytes_of(name)) || (name != file->path && !file->movable)) {
            EACH (other, &unit->files)
                other->alias = NULL;
            return false;
        }
        table_put(&taken, bytes_of(name), file);
        file->alias = name == file->path ? NULL : name;
    }
    return true;
}

static bool map_text(struct arena *arena, struct step *step, struct error *err)
{
    if (!step->options.maps.count || (step->binds & BIND_VERBATIM) || !give_aliases(arena, step)) {
        step_bind(step, BIND_NAMES, step->bound_by);
        return true;
    }
    AUTO(buf) text = {0};
    AUTO(buf) renamed = {0};
    if (!file_read(step->pass->text, &text, err))
        return false;
    unit_rename_markers(&step->text->unit, buf_bytes(&text), &renamed);
    return file_write(step->pass->text, buf_bytes(&renamed), 0666, err);
}

/* clang checks the times of the files that a precompiled header lists, and of no others. */
static bool may_list(const char *precompiled, const char *path)
{
    AUTO(buf) contents = {0};
    return !file_read(precompiled, &contents, NULL) ||
           bytes_contain(buf_bytes(&contents), path_base(path));
}

static bool asks_conversion_name(const struct step *step)
{
    AUTO(buf) text = {0};
    return !file_read(step->pass->text, &text, NULL) || conversions_may_ask_name(&text);
}

/* Some releases apply the maps for macros to the path in a type's name, and some do not. */
static void bind_type_names(struct step *step, unsigned asks)
{
    if (asks & ASKS_TYPE_NAME)
        step_bind(step, BIND_NAMES | BIND_MACRO, "__PRETTY_FUNCTION__ or the like");
    else if ((asks & ASKS_FUNCTION_NAME) && asks_conversion_name(step))
        step_bind(step, BIND_NAMES | BIND_MACRO, "__func__ in a conversion function");
    /* The search of the output finds such a path only as it was given. */
    EACH (map, &step->options.maps)
        if ((asks & ASKS_IN_ASSERT) && (map->applies & MAP_MACRO))
            step_bind(step, BIND_MACRO, "assert");
}

bool bind_text(struct arena *arena, struct step *step, struct error *err)
{
    const struct pass *pass = step->pass;
    unsigned asks = step->text->unit.asks;
    if (asks & ASKS_NAME)
        step_bind(step, BIND_MACRO, "__builtin_FILE or source_location");
    if (!pass->for_key_only)
        return !(asks & ASKS_NAME) || map_text(arena, step, err);

    /* Generated code has no macros left for a pragma to expand. */
    if ((asks & ASKS_IN_PRAGMA) && !pass->generated)
        step_bind(step, BIND_MACRO, "a pragma, whose macros Cubby cannot see");
    if (step->traits.spells_types)
        bind_type_names(step, asks);
    if (asks & ASKS_OFFLOAD)
        step_bind(step, BIND_VERBATIM, "#pragma omp target");
    if (step->text->directives & DIRECTIVES_COMPARE_TIMES)
        step_bind(step, BIND_TIMES | BIND_SOURCE_TIME, "#pragma GCC dependency");
    if (step->precompiled && may_list(step->precompiled, step->source))
        step_bind(step, BIND_SOURCE_TIME, step->bound_by);
    EACH (access, &step->text->trace->accesses)
        if (access_reads_file(*access) && text_matches((*access)->path, LIST("*.gch", "*.gch/*")))
            step_bind(step, BIND_VERBATIM, "a precompiled header");
    return true;
}
