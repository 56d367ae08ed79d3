#include "client/explain/record_compare.h"

#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/explain/idle_macros.h"
#include "client/explain/record.h"
#include "client/explain/record_setting.h"
#include "client/observe/hazards.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

enum {
    MOST_NAMED = 4,
    LONGEST_NAMED = 200,
};

static const char *shown(const struct comparison *comparison, ProtobufCBinaryData field)
{
    return roots_show(&comparison->plan->roots,
                      arena_copy(comparison->plan->arena, field.data, field.len));
}

static const char *listing(struct arena *arena, struct strings names)
{
    AUTO(buf) text = {0};
    for (size_t i = 0; i < names.count && i < MOST_NAMED; i++)
        buf_printf(&text, "%s%.*s%s", i ? ", " : "", LONGEST_NAMED, names.items[i],
                   strlen(names.items[i]) > LONGEST_NAMED ? "..." : "");
    if (names.count > MOST_NAMED)
        buf_printf(&text, " and %zu more", names.count - MOST_NAMED);
    return arena_strdup(arena, buf_text(&text));
}

static void blame_each(const struct comparison *comparison, enum cause cause,
                       const struct strings *names, const char *what)
{
    EACH (name, names)
        explanation_blame(comparison->why, cause,
                          arena_printf(comparison->plan->arena, "%s %s", *name, what));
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
            explanation_add(comparison->why, CAUSE_NONE,
                            "%s was compiled again too: code that uses %s, as Thrust and CUB do, "
                            "depends on the whole list",
                            step->arch, macro);
            return;
        }
    }
}

/* Which GPU tools a plan has follows from the flags, so those count only if both records have
 * them. A library that several parts load is `named` once. */
static void compare_members(const struct comparison *comparison,
                            const Entry__CompileRecord__Item *part, struct strings *named)
{
    struct arena *arena = comparison->plan->arena;
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    struct strings here = record_members_only_in(arena, now, before, part->name),
                   there = record_members_only_in(arena, before, now, part->name), fresh = {0};
    bool by_name = text_equal(shown(comparison, part->name), comparison->plan->toolchain.gpu_name);
    EACH (path, &here) {
        bool replaced = false;
        EACH (old, &there)
            replaced |= !by_name || text_equal(path_base(*path), path_base(*old));
        if (replaced && !strings_have(named, *path))
            strings_push(arena, &fresh, *path);
    }
    if (!fresh.count)
        return;
    strings_append(arena, named, &fresh);
    const char *name = shown(comparison, part->name), *version = shown(comparison, part->version);
    EACH (path, &fresh)
        explanation_blame(comparison->why, CAUSE_TOOLCHAIN,
                          arena_printf(arena, "%s %s (%s)", *path,
                                       strings_have(&there, *path) ? "changed" : "is now used",
                                       name));
    explanation_add(comparison->why, CAUSE_NONE, "%s (%s): other contents than in %s, at %s", name,
                    version, comparison->there, listing(arena, fresh));
}

struct toolchain_change {
    const char *architectures; /* The earlier list, if it differs. */
    bool other_version;        /* Of another part. */
};

/* Another compiler may bring other libraries, and spell its target otherwise. */
static const Entry__CompileRecord__Item **compilers_first(const struct comparison *comparison)
{
    const Entry__CompileRecord *now = comparison->now;
    const Entry__CompileRecord__Item **parts =
        arena_alloc(comparison->plan->arena, now->n_toolchain * sizeof(void *));
    size_t count = 0;
    for (int of_programs = 1; of_programs >= 0; of_programs--)
        for (size_t i = 0; i < now->n_toolchain; i++)
            if (comparison->plan->fingerprint.parts.items[i].of_programs == of_programs)
                parts[count++] = now->toolchain[i];
    return parts;
}

static struct toolchain_change compare_toolchain(const struct comparison *comparison)
{
    struct toolchain_change change = {0};
    struct strings named = {0};
    AUTO(table) before = {0};
    record_index(comparison->before->toolchain, comparison->before->n_toolchain, &before);
    const Entry__CompileRecord__Item **parts = compilers_first(comparison);
    for (size_t i = 0; i < comparison->now->n_toolchain; i++) {
        const Entry__CompileRecord__Item *part = parts[i],
                                         *old = table_get(&before, field_bytes(part->name));
        if (old && !record_fields_differ(part->hash, old->hash))
            continue;
        if (old && !record_fields_differ(part->version, old->version)) {
            compare_members(comparison, part, &named);
            continue;
        }
        const char *name = shown(comparison, part->name),
                   *version = shown(comparison, part->version),
                   *earlier = old ? shown(comparison, old->version) : "none";
        bool is_list = text_equal(name, PART_ARCHITECTURES);
        explanation_blame(comparison->why, is_list ? CAUSE_ARCHITECTURES : CAUSE_TOOLCHAIN,
                          arena_printf(comparison->plan->arena, "%s changed from %s to %s", name,
                                       earlier, version));
        explanation_add(comparison->why, CAUSE_NONE, "%s %s here, %s in %s", name, version, earlier,
                        comparison->there);
        if (old && is_list)
            change.architectures = earlier;
        change.other_version |= old && !is_list;
    }
    return change;
}

static struct strings words_of(const struct comparison *comparison,
                               const ProtobufCBinaryData *fields, size_t count)
{
    struct strings words = {0};
    for (size_t i = 0; i < count; i++)
        strings_push(comparison->plan->arena, &words, shown(comparison, fields[i]));
    return words;
}

/* The names of the outputs are seldom in a key, and neither is the spelling of the source's. */
static struct strings options_of(const struct comparison *comparison,
                                 const Entry__CompileRecord *record)
{
    struct arena *arena = comparison->plan->arena;
    struct strings argv = strings_from(arena, LIST("")),
                   words = words_of(comparison, record->arguments, record->n_arguments);
    strings_append(arena, &argv, &words);
    return arguments_without_files(arena, &argv, &(const char *){NULL});
}

static struct strings only_in(struct arena *arena, const struct strings *these,
                              const struct strings *others)
{
    AUTO(table) seen = {0};
    struct strings only = {0};
    EACH (word, others)
        table_put(&seen, bytes_of(*word), word);
    EACH (word, these) {
        if (!table_get(&seen, bytes_of(*word)))
            strings_push(arena, &only, *word);
        table_put(&seen, bytes_of(*word), word);
    }
    return only;
}

static struct strings without_values(struct arena *arena, const struct strings *words)
{
    struct strings names = {0};
    EACH (word, words)
        strings_push(arena, &names, arena_copy(arena, *word, strcspn(*word, "=")));
    return only_in(arena, &names, &(struct strings){0});
}

static const char *change_of(struct arena *arena, const char *what, struct strings added,
                             struct strings removed)
{
    if (added.count && removed.count)
        return arena_printf(arena, "%s: %s in place of %s", what, listing(arena, added),
                            listing(arena, removed));
    return arena_printf(arena, "%s: %s %s", what, listing(arena, added.count ? added : removed),
                        added.count ? "added" : "removed");
}

/* Each unit may have its own values, as with a seed or a time. The options are the same for all, so
 * they are a root cause too. */
static void blame_words(const struct comparison *comparison, enum cause cause, const char *what,
                        struct strings added, struct strings removed)
{
    struct arena *arena = comparison->plan->arena;
    struct strings names = without_values(arena, &added), old = without_values(arena, &removed),
                   fresh = only_in(arena, &names, &old), gone = only_in(arena, &old, &names);
    const char *exact = change_of(arena, what, added, removed),
               *general = fresh.count || gone.count
                              ? change_of(arena, what, fresh, gone)
                              : arena_printf(arena, "%s: the value%s of %s changed", what,
                                             names.count > 1 ? "s" : "", listing(arena, names));
    explanation_blame(comparison->why, cause, exact);
    if (!text_equal(general, exact))
        explanation_blame(comparison->why, cause, general);
}

static bool compare_words(const struct comparison *comparison, enum cause cause, const char *what,
                          struct strings now, struct strings before)
{
    struct arena *arena = comparison->plan->arena;
    struct strings added = only_in(arena, &now, &before), removed = only_in(arena, &before, &now);
    if (!added.count && !removed.count)
        return false;
    blame_words(comparison, cause, what, added, removed);
    if (added.count && removed.count)
        explanation_add(comparison->why, CAUSE_NONE, "%s: %s here, %s in %s", what,
                        listing(arena, added), listing(arena, removed), comparison->there);
    else if (added.count)
        explanation_add(comparison->why, CAUSE_NONE, "%s: %s here, but not in %s", what,
                        listing(arena, added), comparison->there);
    else
        explanation_add(comparison->why, CAUSE_NONE, "%s: %s in %s, but not here", what,
                        listing(arena, removed), comparison->there);
    return true;
}

static void add_differing(const struct comparison *comparison, const Entry__CompileRecord *record,
                          const Entry__CompileRecord *other, struct strings *names)
{
    AUTO(table) others = {0};
    record_index(other->hidden_variables, other->n_hidden_variables, &others);
    for (size_t i = 0; i < record->n_hidden_variables; i++) {
        const Entry__CompileRecord__Item *own = record->hidden_variables[i],
                                         *theirs = table_get(&others, field_bytes(own->name));
        if (!theirs || (record == comparison->now && record_fields_differ(own->hash, theirs->hash)))
            strings_push(comparison->plan->arena, names, shown(comparison, own->name));
    }
}

static void compare_hidden_variables(const struct comparison *comparison)
{
    struct strings names = {0};
    add_differing(comparison, comparison->now, comparison->before, &names);
    add_differing(comparison, comparison->before, comparison->now, &names);
    blame_each(comparison, CAUSE_VARIABLES, &names, "changed in the environment");
    if (names.count)
        explanation_add(comparison->why, CAUSE_NONE, "variables: %s not as in %s",
                        listing(comparison->plan->arena, names), comparison->there);
}

static struct strings find_idle_macros(const struct comparison *comparison)
{
    struct arena *arena = comparison->plan->arena;
    struct strings now = options_of(comparison, comparison->now),
                   before = options_of(comparison, comparison->before),
                   differing = only_in(arena, &now, &before),
                   removed = only_in(arena, &before, &now);
    strings_append(arena, &differing, &removed);
    return idle_macros_among(arena, comparison->done, &differing);
}

/* A plan may have a macro apart from its -D. */
static struct strings without_macros(struct arena *arena, struct strings words,
                                     const struct strings *macros)
{
    struct strings kept = {0};
    EACH (word, &words) {
        bool is_one = macros->count && text_matches(*word, LIST("-D", "-U"));
        EACH (macro, macros)
            is_one |= text_equal(*word, *macro) || text_equal(*word, *macro + 2);
        if (!is_one)
            strings_push(arena, &kept, *word);
    }
    return kept;
}

static void compare_options(const struct comparison *comparison, const struct strings *idle)
{
    struct arena *arena = comparison->plan->arena;
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    struct strings options = without_macros(arena, options_of(comparison, now), idle),
                   earlier = without_macros(arena, options_of(comparison, before), idle);
    compare_words(comparison, CAUSE_ARGUMENTS, "flags", options, earlier);
    compare_words(comparison, CAUSE_VARIABLES, "variables",
                  words_of(comparison, now->variables, now->n_variables),
                  words_of(comparison, before->variables, before->n_variables));
    compare_hidden_variables(comparison);
    if (comparison->why->cause ||
        compare_words(
            comparison, CAUSE_ARGUMENTS, "flags from a wrapper or an options file",
            without_macros(arena, words_of(comparison, now->planned, now->n_planned), idle),
            without_macros(arena, words_of(comparison, before->planned, before->n_planned), idle)))
        return;
    for (size_t i = 0; i < options.count || i < earlier.count; i++) {
        const char *word = i < options.count ? options.items[i] : NULL,
                   *old = i < earlier.count ? earlier.items[i] : NULL;
        if (!text_equal(word, old)) {
            explanation_blame(comparison->why, CAUSE_ARGUMENTS, "flags: the order changed");
            explanation_add(comparison->why, CAUSE_NONE, "flags: the order differs from %s, at %s",
                            comparison->there, word ? word : old);
            return;
        }
    }
}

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
    return (struct file){near_name(comparison, shown(comparison, item->name)), item->hash};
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
    const char *path = shown(comparison, name), *old_path = shown(comparison, earlier);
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
    blame_each(comparison, CAUSE_HEADER, &names,
               added->count ? "is now read" : "is no longer read");
    explanation_add(comparison->why, CAUSE_NONE, "it %s reads %s",
                    added->count ? "now" : "no longer", listing(arena, names));
}

/* Another version of the toolchain brings other headers, which then are no cause of their own. */
static void compare_files(const struct comparison *comparison, bool only_of_project)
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
    blame_each(comparison, CAUSE_HEADER, &names, "changed");
    if (changed.count)
        explanation_add(comparison->why, CAUSE_NONE, "%s changed", listing(plan->arena, names));
    /* Any other change may bring headers of its own. */
    if (!comparison->why->cause)
        compare_presence(comparison, &added, &removed);
}

static void compare_location(const struct comparison *comparison)
{
    struct arena *arena = comparison->plan->arena;
    if (!record_fields_differ(comparison->now->location, comparison->before->location) ||
        !dependencies_have(&comparison->done->inputs.others, DEPENDS_ON_LOCATION))
        return;
    const char *through = NULL;
    EACH (result, &comparison->done->results)
        if (!through && (*result)->outcome != STEP_HIT)
            through = (*result)->step.bound_by;
    through = through ? through : "__FILE__ or the like";
    explanation_blame(
        comparison->why, CAUSE_LOCATION,
        arena_printf(arena, "another folder, whose path reaches the object through %s", through));
    explanation_add(comparison->why, CAUSE_NONE,
                    "its path reaches the object through %s, and %s was made in %s%s", through,
                    comparison->there, record_directory(arena, comparison->before),
                    record_paths_can_be_relative(comparison) ? " (paths = relative would share it)"
                                                             : "");
}

/* An opaque plan has not even a target. */
static bool knows_toolchain(const Entry__CompileRecord *record)
{
    return record->n_toolchain &&
           record_fields_differ(record->toolchain[0]->version, field_of_text("unknown"));
}

void record_compare(const struct comparison *comparison)
{
    struct toolchain_change change = {0};
    if (knows_toolchain(comparison->now) == knows_toolchain(comparison->before))
        change = compare_toolchain(comparison);
    struct strings idle = find_idle_macros(comparison);
    compare_options(comparison, &idle);
    size_t said = comparison->why->reasons.count;
    compare_files(comparison, change.other_version);
    compare_location(comparison);
    if (change.architectures && comparison->why->cause == CAUSE_ARCHITECTURES &&
        said == comparison->why->reasons.count)
        explain_kept_architectures(comparison, change.architectures);
    if (idle.count && comparison->why->cause)
        explanation_add(comparison->why, CAUSE_NONE,
                        "flags that differ too, but that no file names: %s",
                        listing(comparison->plan->arena, idle));
}

void record_compare_keys(const struct comparison *comparison)
{
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    struct explanation *why = comparison->why;
    if (!before->key.len) {
        explanation_blame(why, CAUSE_NOT_STORED, "the previous result could not be stored");
        explanation_add(why, CAUSE_NONE, "the result of %s could not be stored", comparison->there);
    } else if (!record_fields_differ(now->key, before->key)) {
        explanation_add(why, CAUSE_NOT_STORED,
                        "its sources, flags and toolchain are unchanged, but the result is not in "
                        "the store");
    } else if (dependencies_have(&comparison->done->inputs.others, DEPENDS_ON_STYLE) &&
               record_fields_differ(now->style, before->style)) {
        explanation_add(why, CAUSE_NOT_STORED,
                        "its messages are not in the store for this terminal and language");
    } else if (!compare_words(comparison, CAUSE_ARGUMENTS, "flags",
                              words_of(comparison, now->arguments, now->n_arguments),
                              words_of(comparison, before->arguments, before->n_arguments))) {
        explanation_blame(why, CAUSE_KEY, cause_label(CAUSE_KEY));
        explanation_add(why, CAUSE_NONE,
                        "its key differs from that of %s, but not by a source, a flag or the "
                        "toolchain; a search folder, a link or a file's time may have changed",
                        comparison->there);
    }
}
