#include "client/explain/record_compare.h"

#include "client/drivers/driver.h"
#include "client/observe/hazards.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MOST_NAMED = 4
};

static const char *shown(const struct comparison *comparison, ProtobufCBinaryData field)
{
    return roots_show(&comparison->plan->roots,
                      arena_copy(comparison->plan->arena, field.data, field.len));
}

static const char *listing(struct arena *arena, struct strings names)
{
    size_t more = names.count > MOST_NAMED ? names.count - MOST_NAMED : 0;
    names.count -= more;
    const char *first = strings_join(arena, &names, ", ");
    return more ? arena_printf(arena, "%s and %zu more", first, more) : first;
}

static void index_items(Entry__CompileRecord__Item *const *items, size_t count,
                        struct table *by_name)
{
    for (size_t i = 0; i < count; i++)
        table_put(by_name, field_bytes(items[i]->name), items[i]);
}

static bool differ(ProtobufCBinaryData left, ProtobufCBinaryData right)
{
    return !bytes_equal(field_bytes(left), field_bytes(right));
}

/* Thrust and CUB put the list of architectures into their namespace's name. */
static void explain_kept_architectures(const struct comparison *comparison, const char *before)
{
    struct strings kept = strings_split(comparison->plan->arena, before, ' ');
    EACH (result, &comparison->done->results) {
        const struct step *step = &(*result)->step;
        const char *macro = step->text ? step->driver->architecture_list_macro : NULL;
        if (macro && (*result)->outcome != STEP_HIT && strings_have(&kept, step->arch) &&
            hazards_mention(step->text->trace, LIST(macro))) {
            explanation_add(comparison->why, CAUSE_ARCHITECTURES,
                            "%s was compiled again too: code that uses %s, as Thrust and CUB do, "
                            "depends on the whole list",
                            step->arch, macro);
            return;
        }
    }
}

/* The part's files whose contents the other record does not have. */
static struct strings members_only_in(const struct comparison *comparison,
                                      const Entry__CompileRecord *record,
                                      const Entry__CompileRecord *other, ProtobufCBinaryData part)
{
    struct strings paths = {0};
    for (size_t i = 0; i < record->n_members; i++) {
        size_t j = 0;
        while (j < other->n_members && differ(record->members[i]->hash, other->members[j]->hash))
            j++;
        if (j == other->n_members && !differ(record->members[i]->version, part))
            strings_push(comparison->plan->arena, &paths,
                         shown(comparison, record->members[i]->name));
    }
    return paths;
}

/* Which GPU tools a plan has follows from the flags, so those count only if both records have
 * them. */
static void compare_members(const struct comparison *comparison,
                            const Entry__CompileRecord__Item *part)
{
    struct strings here =
        members_only_in(comparison, comparison->now, comparison->before, part->name);
    struct strings there =
                       members_only_in(comparison, comparison->before, comparison->now, part->name),
                   fresh = {0};
    bool by_name = text_equal(shown(comparison, part->name), comparison->plan->toolchain.gpu_name);
    EACH (path, &here) {
        bool replaced = false;
        EACH (old, &there)
            replaced |= !by_name || text_equal(path_base(*path), path_base(*old));
        if (replaced)
            strings_push(comparison->plan->arena, &fresh, *path);
    }
    if (fresh.count)
        explanation_add(comparison->why, CAUSE_TOOLCHAIN,
                        "%s (%s): other contents than in %s, at %s", shown(comparison, part->name),
                        shown(comparison, part->version), comparison->there,
                        listing(comparison->plan->arena, fresh));
}

/* Returns the earlier list of architectures if it differs. */
static const char *compare_toolchain(const struct comparison *comparison)
{
    const char *architectures = NULL;
    AUTO(table) before = {0};
    index_items(comparison->before->toolchain, comparison->before->n_toolchain, &before);
    for (size_t i = 0; i < comparison->now->n_toolchain; i++) {
        const Entry__CompileRecord__Item *part = comparison->now->toolchain[i],
                                         *old = table_get(&before, field_bytes(part->name));
        const char *name = shown(comparison, part->name),
                   *version = shown(comparison, part->version);
        enum cause cause =
            text_equal(name, PART_ARCHITECTURES) ? CAUSE_ARCHITECTURES : CAUSE_TOOLCHAIN;
        if (old && !differ(part->hash, old->hash))
            continue;
        if (old && !differ(part->version, old->version))
            compare_members(comparison, part);
        else
            explanation_add(comparison->why, cause, "%s %s here, %s in %s", name, version,
                            old ? shown(comparison, old->version) : "none", comparison->there);
        if (old && cause == CAUSE_ARCHITECTURES)
            architectures = shown(comparison, old->version);
    }
    return architectures;
}

static struct strings only_in(const struct comparison *comparison, const ProtobufCBinaryData *these,
                              size_t count, const ProtobufCBinaryData *others, size_t other_count)
{
    struct strings only = {0};
    for (size_t i = 0; i < count; i++) {
        size_t j = 0;
        while (j < other_count && differ(these[i], others[j]))
            j++;
        if (j == other_count && !strings_have(&only, shown(comparison, these[i])))
            strings_push(comparison->plan->arena, &only, shown(comparison, these[i]));
    }
    return only;
}

static bool compare_words(const struct comparison *comparison, enum cause cause, const char *what,
                          const ProtobufCBinaryData *now, size_t count,
                          const ProtobufCBinaryData *before, size_t before_count)
{
    struct arena *arena = comparison->plan->arena;
    struct strings added = only_in(comparison, now, count, before, before_count),
                   removed = only_in(comparison, before, before_count, now, count);
    if (added.count && removed.count)
        explanation_add(comparison->why, cause, "%s: %s here, %s in %s", what,
                        listing(arena, added), listing(arena, removed), comparison->there);
    else if (added.count)
        explanation_add(comparison->why, cause, "%s: %s here, but not in %s", what,
                        listing(arena, added), comparison->there);
    else if (removed.count)
        explanation_add(comparison->why, cause, "%s: %s in %s, but not here", what,
                        listing(arena, removed), comparison->there);
    return added.count || removed.count;
}

static void compare_options(const struct comparison *comparison)
{
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    bool explained = comparison->why->cause != CAUSE_NONE;
    explained |= compare_words(comparison, CAUSE_ARGUMENTS, "flags", now->arguments,
                               now->n_arguments, before->arguments, before->n_arguments);
    explained |= compare_words(comparison, CAUSE_VARIABLES, "variables", now->variables,
                               now->n_variables, before->variables, before->n_variables);
    if (explained ||
        compare_words(comparison, CAUSE_ARGUMENTS, "flags from a wrapper or an options file",
                      now->planned, now->n_planned, before->planned, before->n_planned))
        return;
    for (size_t i = 0; i < now->n_arguments && i < before->n_arguments; i++)
        if (differ(now->arguments[i], before->arguments[i])) {
            explanation_add(comparison->why, CAUSE_ARGUMENTS,
                            "flags: the order differs from %s, at %s", comparison->there,
                            shown(comparison, now->arguments[i]));
            return;
        }
}

static const char *near_name(const struct comparison *comparison, ProtobufCBinaryData field)
{
    const char *path = shown(comparison, field),
               *below = path_below(path, comparison->plan->roots.project);
    return below ? below : path;
}

static void compare_presence(const struct comparison *comparison, const struct strings *added,
                             const struct strings *removed)
{
    struct arena *arena = comparison->plan->arena;
    EACH (fresh, added)
        EACH (old, removed)
            if (text_equal(path_base(*fresh), path_base(*old))) {
                explanation_add(comparison->why, CAUSE_HEADER, "%s is now read in place of %s",
                                *fresh, *old);
                return;
            }
    if (added->count)
        explanation_add(comparison->why, CAUSE_HEADER, "it now reads %s", listing(arena, *added));
    else if (removed->count)
        explanation_add(comparison->why, CAUSE_HEADER, "it no longer reads %s",
                        listing(arena, *removed));
}

static void compare_files(const struct comparison *comparison)
{
    const struct plan *plan = comparison->plan;
    const char *source = roots_absolute(&plan->roots, plan->roots.source);
    struct strings changed = {0}, added = {0}, removed = {0};
    AUTO(table) before = {0};
    AUTO(table) now = {0};
    index_items(comparison->before->files, comparison->before->n_files, &before);
    index_items(comparison->now->files, comparison->now->n_files, &now);
    for (size_t i = 0; i < comparison->now->n_files; i++) {
        const Entry__CompileRecord__Item *file = comparison->now->files[i],
                                         *old = table_get(&before, field_bytes(file->name));
        if (table_get(&now, field_bytes(file->name)) != file ||
            (old && !differ(file->hash, old->hash)))
            continue;
        if (old && text_equal(shown(comparison, file->name), source))
            explanation_add(comparison->why, CAUSE_SOURCE, "%s changed",
                            near_name(comparison, file->name));
        else
            strings_push(plan->arena, old ? &changed : &added, near_name(comparison, file->name));
    }
    for (size_t i = 0; i < comparison->before->n_files; i++)
        if (!table_get(&now, field_bytes(comparison->before->files[i]->name)))
            strings_push(plan->arena, &removed,
                         near_name(comparison, comparison->before->files[i]->name));
    if (changed.count)
        explanation_add(comparison->why, CAUSE_HEADER, "%s changed", listing(plan->arena, changed));
    /* Any other change may bring headers of its own. */
    if (!comparison->why->cause)
        compare_presence(comparison, &added, &removed);
}

static void compare_location(const struct comparison *comparison)
{
    const struct plan *plan = comparison->plan;
    if (!differ(comparison->now->location, comparison->before->location) ||
        !dependencies_have(&comparison->done->inputs.others, DEPENDS_ON_LOCATION))
        return;
    const char *through = "__FILE__ or the like";
    bool curable = plan->call->settings.paths == PATHS_EXACT;
    EACH (result, &comparison->done->results) {
        const struct step *step = &(*result)->step;
        if (step->bound_by && (*result)->outcome != STEP_HIT) {
            through = step->bound_by;
            curable &=
                !(step->binds & (BIND_VERBATIM | (step->traits.spells_types ? BIND_NAMES : 0U)));
            break;
        }
    }
    const char *location = shown(comparison, comparison->before->location),
               *newline = strchr(location, '\n');
    explanation_add(comparison->why, CAUSE_LOCATION,
                    "its path reaches the object through %s, and %s was made in %s%s", through,
                    comparison->there, newline ? newline + 1 : location,
                    curable ? " (paths = relative would share it)" : "");
}

/* An opaque plan has not even a target. */
static bool knows_toolchain(const Entry__CompileRecord *record)
{
    return record->n_toolchain && differ(record->toolchain[0]->version, field_of_text("unknown"));
}

void record_compare(const struct comparison *comparison)
{
    bool known = knows_toolchain(comparison->now) && knows_toolchain(comparison->before);
    const char *architectures = known ? compare_toolchain(comparison) : NULL;
    compare_options(comparison);
    size_t said = comparison->why->reasons.count;
    compare_files(comparison);
    compare_location(comparison);
    if (architectures && comparison->why->cause == CAUSE_ARCHITECTURES &&
        said == comparison->why->reasons.count)
        explain_kept_architectures(comparison, architectures);
}
