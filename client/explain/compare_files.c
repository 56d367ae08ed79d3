/* What differs between two records' sources and headers. */
#include "client/explain/comparison.h"
#include "client/explain/record.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

struct file {
    const char *name; /* From the root, if it lies there. */
    ProtobufCBinaryData hash;
};

struct files {
    struct file *items;
    size_t count, capacity;
};

static const char *near_name(const struct comparison *comparison, const char *path)
{
    const char *below = path_below(path, comparison->plan->roots.project);
    return below ? below : path;
}

static struct file file_of(const struct comparison *comparison,
                           const Entry__CompileRecord__Item *item)
{
    return (struct file){near_name(comparison, comparison_show(comparison, item->name)),
                         item->hash};
}

/* A wrapper may give the compiler a copy, and with another name each time. */
static void compare_source(const struct comparison *comparison, const struct table *now,
                           const struct table *before)
{
    const struct call *call = comparison->plan->call;
    ProtobufCBinaryData name = comparison->now->source, earlier = comparison->before->source.len
                                                                      ? comparison->before->source
                                                                      : name;
    const Entry__CompileRecord__Item *source = table_get(now, field_bytes(name)),
                                     *old = table_get(before, field_bytes(earlier));
    const char *path = comparison_show(comparison, name),
               *old_path = comparison_show(comparison, earlier);
    if (source && old && record_fields_differ(source->hash, old->hash))
        explanation_add(comparison->why, CAUSE_SOURCE, "%s changed%s",
                        near_name(comparison, call->copy_of ? call->copy_of : path),
                        call->copy_of ? ", as the wrapper gave it to the compiler" : "");
    if (!call->copy_of || text_equal(path_base(path), path_base(old_path)))
        return;
    explanation_blame(comparison->why, CAUSE_LOCATION,
                      "a wrapper's copy has another name each time");
    explanation_add(comparison->why, CAUSE_NONE,
                    "%s compiles a copy, whose name is in the key: %s here, %s before",
                    call->wrapper, path_base(path), path_base(old_path));
}

static struct strings names_of(struct arena *arena, const struct files *files)
{
    struct strings names = {0};
    EACH (file, files)
        strings_push(arena, &names, file->name);
    return names;
}

/* A library that is now found in another folder brings many files. Those count whose contents are
 * new, and each stands for the lost one whose path ends most like its own. */
static bool compare_replaced(const struct comparison *comparison, const struct files *added,
                             const struct files *removed)
{
    AUTO(table) by_end = {0};
    AUTO(table) by_hash = {0};
    EACH (old, removed) {
        table_put(&by_hash, field_bytes(old->hash), old);
        for (const char *end = old->name; end; end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
            table_put(&by_end, bytes_of(end), old);
    }
    for (int moved = 0; moved <= 1; moved++)
        EACH (fresh, added) {
            const struct file *old = NULL;
            if (moved != (table_get(&by_hash, field_bytes(fresh->hash)) != NULL))
                continue;
            for (const char *end = fresh->name; end && !old;
                 end = strchr(end, '/') ? strchr(end, '/') + 1 : NULL)
                old = table_get(&by_end, bytes_of(end));
            if (old) {
                explanation_add(comparison->why, CAUSE_HEADER, "%s is now read in place of %s",
                                fresh->name, old->name);
                return true;
            }
        }
    return false;
}

static void compare_presence(const struct comparison *comparison, const struct files *added,
                             const struct files *removed)
{
    struct arena *arena = comparison->plan->arena;
    if (compare_replaced(comparison, added, removed) || (!added->count && !removed->count))
        return;
    struct strings names = names_of(arena, added->count ? added : removed);
    comparison_blame_each(comparison, CAUSE_HEADER, &names,
                          added->count ? "is now read" : "is no longer read");
    explanation_add(comparison->why, CAUSE_NONE, "it %s reads %s",
                    added->count ? "now" : "no longer", comparison_list(arena, names));
}

/* Another version of the toolchain brings other headers, which then are no cause of their own. */
void compare_files(const struct comparison *comparison, bool only_of_project)
{
    const struct plan *plan = comparison->plan;
    struct files changed = {0}, added = {0}, removed = {0};
    AUTO(table) before = {0};
    AUTO(table) now = {0};
    record_index(comparison->before->files, comparison->before->n_files, &before);
    record_index(comparison->now->files, comparison->now->n_files, &now);
    compare_source(comparison, &now, &before);
    for (size_t i = 0; i < comparison->now->n_files; i++) {
        const Entry__CompileRecord__Item *file = comparison->now->files[i],
                                         *old = table_get(&before, field_bytes(file->name));
        if ((!old || record_fields_differ(file->hash, old->hash)) &&
            record_fields_differ(file->name, comparison->now->source) &&
            (!only_of_project || field_bytes(file->name).data[0] == PLACEHOLDER))
            PUSH(plan->arena, old ? &changed : &added, file_of(comparison, file));
    }
    for (size_t i = 0; i < comparison->before->n_files; i++)
        if (!table_get(&now, field_bytes(comparison->before->files[i]->name)))
            PUSH(plan->arena, &removed, file_of(comparison, comparison->before->files[i]));
    struct strings names = names_of(plan->arena, &changed);
    comparison_blame_each(comparison, CAUSE_HEADER, &names, "changed");
    if (changed.count)
        explanation_add(comparison->why, CAUSE_NONE, "%s changed",
                        comparison_list(plan->arena, names));
    /* Any other change may bring headers of its own. */
    if (!comparison->why->cause)
        compare_presence(comparison, &added, &removed);
}
