#include "client/keys/dependencies.h"

#include "client/drivers/variables.h"
#include "client/observe/twins.h"
#include "client/plan/sources.h"
#include "common/path.h"
#include "common/text.h"

#include <stdlib.h>
#include <unistd.h>

bool dependencies_have(const struct dependencies *list, enum dependency_kind kind)
{
    EACH (dependency, list)
        if (dependency->kind == kind)
            return true;
    return false;
}

void dependencies_add(struct arena *arena, struct dependencies *list, enum dependency_kind kind)
{
    if (!dependencies_have(list, kind))
        PUSH(arena, list, (struct dependency){.kind = kind});
}

static struct bytes identity(struct arena *arena, const struct dependency *dependency)
{
    return bytes_of(arena_printf(arena, "%d %u %s", dependency->kind, dependency->how,
                                 dependency->name ? dependency->name : ""));
}

struct dependencies dependencies_beyond(struct arena *arena, const struct dependencies *wanted,
                                        const struct dependencies *met)
{
    AUTO(table) known = {0};
    EACH (dependency, met)
        table_put(&known, identity(arena, dependency), dependency);
    struct dependencies rest = {0};
    EACH (dependency, wanted)
        if (!known.count || !table_get(&known, identity(arena, dependency)))
            PUSH(arena, &rest, *dependency);
    return rest;
}

struct dependency dependency_on_file(const struct plan *plan, const char *path)
{
    return (struct dependency){DEPENDS_ON_FILE,
                               roots_hide(&plan->roots, path_tidy(plan->arena, path)), ACCESS_READ};
}

const char *dependency_path(const struct plan *plan, const struct step *step,
                            const struct dependency *dependency)
{
    if (dependency->kind == DEPENDS_ON_FILE)
        return roots_show(&plan->roots, dependency->name);
    if (dependency->kind != DEPENDS_ON_UNIT_FILE || !step || !step->text)
        return NULL;
    size_t number = strtoul(dependency->name, NULL, 10);
    return number < step->text->unit.files.count
               ? path_tidy(plan->arena, step->text->unit.files.items[number].path)
               : NULL;
}

/* A precompiled header may list files that the pass did not read. One of them may be a further
 * precompiled header, which may list the source. */
static void add_times(struct key_fields *fields, const struct seen *seen)
{
    const struct plan *plan = fields->plan;
    key_add_number(&fields->key, "modified", (uint64_t)seen->stamp.modified);
    key_add_number(&fields->key, "size", (uint64_t)seen->stamp.size);
    if (!path_is_precompiled(seen->path))
        return;
    const struct seen *source =
        snapshot_see(plan->snapshot, path_tidy(plan->arena, plan->roots.source));
    key_add_number(&fields->key, "modified", (uint64_t)source->stamp.modified);
}

static bool add_file(struct key_fields *fields, const struct dependency *dependency)
{
    const struct plan *plan = fields->plan;
    const char *path = dependency_path(plan, fields->step, dependency);
    if (!path)
        return false;
    /* The manifest would take such a path for one that moves with the checkout. */
    fields->names_root |= text_equal(path, dependency->name) && roots_hold(&plan->roots, path);
    struct seen *seen = snapshot_see(plan->snapshot, path);
    key_add_number(&fields->key, "type", seen->type);
    /* A step other than a whole driver knows its libraries, and would read this one as data. */
    if ((!fields->step || fields->step->traits.opaque) && strings_have(&plan->relaxed, path))
        return true;
    if (((dependency->how & ACCESS_READ) && seen_is_file(seen)) ||
        ((dependency->how & ACCESS_LIST) && seen->type == FILE_FOLDER)) {
        struct digest digest;
        if (!snapshot_digest(plan->snapshot, seen, &digest))
            return false;
        key_add_digest(&fields->key, "contents", &digest);
    }
    if (fields->step && fields->step->precompiled && seen_is_file(seen))
        add_times(fields, seen);
    const char *link = dependency->how & ACCESS_LINK ? snapshot_link(plan->snapshot, seen) : NULL;
    key_add_text(&fields->key, "link", link ? roots_hide(&plan->roots, link) : NULL);
    /* A program finds its parts from where it really lies. */
    const char *real =
        dependency->how & ACCESS_EXECUTE ? snapshot_real_path(plan->snapshot, seen) : NULL;
    key_add_text(&fields->key, "real", real ? roots_hide(&plan->roots, real) : NULL);
    return true;
}

/* Variables count as each tool gets them, since a driver may have changed them on the way. */
static void add_style_of(struct key_fields *fields, const struct command *command,
                         const struct strings *options)
{
    struct strings variables =
        variables_select(fields->plan->arena, &command->env, VARIABLES_STYLE);
    if (options)
        key_add_list(&fields->key, "option", options);
    key_add_list(&fields->key, "variable", &variables);
}

static void add_style(struct key_fields *fields)
{
    const struct plan *plan = fields->plan;
    key_add_number(&fields->key, "terminal", plan->call->terminal.present);
    key_add_number(&fields->key, "columns", plan->call->terminal.columns);
    if (fields->step) {
        add_style_of(fields, &fields->step->command, &fields->step->options.styling);
        return;
    }
    EACH (step, &plan->steps)
        add_style_of(fields, &(*step)->command, &(*step)->options.styling);
    EACH (pass, &plan->passes)
        if (!(*pass)->for_key_only)
            add_style_of(fields, &(*pass)->command, NULL);
}

static void add_prefix(struct key_fields *fields)
{
    struct arena *arena = fields->plan->arena;
    struct strings paths = fields_source_paths(fields, false);
    EACH (path, &paths)
        if (roots_in_prefix(&fields->plan->roots, *path)) {
            fields_add_literal(fields, "path", *path);
            key_add_text(&fields->key, "debug",
                         step_map_path(arena, fields->step, MAP_DEBUG, *path));
            key_add_text(&fields->key, "macro",
                         step_map_path(arena, fields->step, MAP_MACRO, *path));
        }
}

bool dependency_add_state(struct key_fields *fields, const struct dependency *dependency)
{
    const struct step *step = fields->step;
    key_add_number(&fields->key, "need", dependency->kind);
    key_add_text(&fields->key, "name", dependency->name);
    key_add_number(&fields->key, "how", dependency->how);
    switch (dependency->kind) {
    case DEPENDS_ON_FILE:
    case DEPENDS_ON_UNIT_FILE:
        return add_file(fields, dependency);
    case DEPENDS_ON_LOCATION:
        fields_add_location(fields);
        return true;
    case DEPENDS_ON_NAMING: /* The whole compile's key has this and the next already. */
        if (step)
            roots_add_hidden(&fields->plan->roots, &fields->key, "option", &step->options.naming);
        return true;
    case DEPENDS_ON_SEARCH:
        if (step)
            fields_add_search(fields);
        return true;
    case DEPENDS_ON_STYLE:
        add_style(fields);
        return true;
    case DEPENDS_ON_MACHINE: {
        /* An older gVisor has no boot id, and then nothing tells one machine from another. */
        const char *boot = call_boot_id(fields->plan->arena);
        key_add_text(&fields->key, "machine", boot);
        return boot;
    }
    case DEPENDS_ON_LAYOUT:
        EACH (root, &fields->plan->roots.all)
            key_add_text(&fields->key, "layout", roots_name_from_above(&fields->plan->roots, root));
        return true;
    case DEPENDS_ON_PREFIX: /* The whole compile's entry lists those files by their paths. */
        if (step)
            add_prefix(fields);
        return true;
    default:
        return false;
    }
}

/* Which of the files are twins, as observe/twins.h explains. */
static void add_twins(struct key_fields *fields, const struct dependencies *all)
{
    struct snapshot *snapshot = fields->plan->snapshot;
    AUTO(trace) files = {.snapshot = snapshot};
    struct strings others = {0};
    EACH (dependency, all) {
        const char *path = dependency_path(fields->plan, fields->step, dependency);
        if (path && (dependency->how & ACCESS_READ))
            trace_add_seen(&files, snapshot_see(snapshot, path), ACCESS_READ, false);
        else if (path)
            strings_push(fields->plan->arena, &others, path);
    }
    /* Without a pass, the search folders are known only as dependencies. */
    if (fields->step && !fields->step->text)
        fields_add_same_folders(fields, &others);
    struct twins twins = twins_find(&files);
    EACH (twin, &twins) {
        key_add_number(&fields->key, "same file", twin->same_file);
        key_add_number(&fields->key, "same time", twin->same_time);
    }
}

bool dependencies_key(const struct plan *plan, const struct step *step,
                      const struct dependencies *all, size_t covered, struct cache_key *key)
{
    struct key_fields fields = fields_start(plan, step, "needs");
    fields.names_root = key->names_root;
    key_add_digest(&fields.key, "after", &key->digest);
    for (size_t i = covered; i < all->count; i++)
        if (!dependency_add_state(&fields, &all->items[i]))
            return false;
    add_twins(&fields, all);
    *key = fields_finish(&fields);
    return true;
}
