#include "client/keys/fields.h"

#include "client/drivers/variables.h"
#include "common/path.h"

#include <inttypes.h>

struct key_fields fields_start(const struct plan *plan, const struct step *step,
                               const char *purpose)
{
    struct key_fields fields = {.plan = plan, .step = step};
    key_start(&fields.key, purpose);
    return fields;
}

struct cache_key fields_finish(struct key_fields *fields)
{
    return (struct cache_key){key_finish(&fields->key), fields->names_root};
}

void fields_add_literal(struct key_fields *fields, const char *label, const char *text)
{
    text = roots_alias_scratch(&fields->plan->roots, text);
    fields->names_root |= roots_appear(&fields->plan->roots, bytes_of(text));
    key_add_text(&fields->key, label, text);
}

void fields_add_literals(struct key_fields *fields, const char *label, const struct strings *list)
{
    EACH (text, list)
        fields_add_literal(fields, label, *text);
}

struct strings fields_source_paths(const struct key_fields *fields, bool as_in_debug)
{
    const struct plan *plan = fields->plan;
    struct strings paths = {0};
    if (fields->step->text)
        EACH (file, &fields->step->text->unit.files)
            strings_push(plan->arena, &paths, file->path);
    if (!as_in_debug)
        return paths;
    const struct step_options *options = &fields->step->options;
    if (options->debug_directory) {
        strings_push(plan->arena, &paths, options->debug_directory);
    } else {
        strings_push(plan->arena, &paths, plan->call->pwd);
        strings_push(plan->arena, &paths, plan->call->cwd);
    }
    strings_append(plan->arena, &paths, &options->debug_files);
    return paths;
}

void fields_add_location(struct key_fields *fields)
{
    if (!fields->step) {
        EACH (root, &fields->plan->roots.all)
            key_add_text(&fields->key, "anchor", root->path);
        key_add_text(&fields->key, "directory", fields->plan->call->cwd);
        return;
    }
    struct strings paths = fields_source_paths(fields, true);
    fields_add_literals(fields, "path", &paths);
    if (fields->step->options.debug_directory) {
        fields_add_literal(fields, "spelling", fields->plan->call->pwd);
        fields_add_literal(fields, "directory", fields->plan->call->cwd);
    }
    EACH (map, &fields->step->options.maps) {
        fields_add_literal(fields, "map from", map->from);
        fields_add_literal(fields, "map to", map->to);
        key_add_number(&fields->key, "map kind", map->applies);
    }
}

void fields_add_search(struct key_fields *fields)
{
    struct strings variables =
        variables_select(fields->plan->arena, &fields->step->command.env, VARIABLES_SEARCH);
    fields_add_literals(fields, "search", &fields->step->options.search);
    fields_add_literals(fields, "search", &variables);
}

void fields_add_same_folders(struct key_fields *fields, const struct strings *paths)
{
    const struct plan *plan = fields->plan;
    AUTO(table) first = {0};
    for (size_t i = 0; i < paths->count; i++) {
        const struct seen *seen =
            snapshot_see(plan->snapshot, path_tidy(plan->arena, paths->items[i]));
        if (seen->type != FILE_FOLDER)
            continue;
        struct bytes identity = bytes_of(arena_printf(plan->arena, "%" PRIu64 " %" PRIu64,
                                                      seen->stamp.device, seen->stamp.inode));
        const char **earlier = table_get(&first, identity);
        if (!earlier) {
            table_put(&first, identity, &paths->items[i]);
            continue;
        }
        key_add_number(&fields->key, "folder", i);
        key_add_number(&fields->key, "same folder", (uint64_t)(earlier - paths->items));
    }
}
