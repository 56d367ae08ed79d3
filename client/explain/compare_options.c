/* What differs between two records' flags and variables. */
#include "client/drivers/arguments.h"
#include "client/explain/comparison.h"
#include "client/explain/idle_macros.h"
#include "client/explain/record.h"
#include "common/text.h"

#include <string.h>

static struct strings words_of(const struct comparison *comparison,
                               const ProtobufCBinaryData *fields, size_t count)
{
    struct strings words = {0};
    for (size_t i = 0; i < count; i++)
        strings_push(comparison->plan->arena, &words, comparison_show(comparison, fields[i]));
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
        return arena_printf(arena, "%s: %s in place of %s", what, comparison_list(arena, added),
                            comparison_list(arena, removed));
    return arena_printf(arena, "%s: %s %s", what,
                        comparison_list(arena, added.count ? added : removed),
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
               *general =
                   fresh.count || gone.count
                       ? change_of(arena, what, fresh, gone)
                       : arena_printf(arena, "%s: the value%s of %s changed", what,
                                      names.count > 1 ? "s" : "", comparison_list(arena, names));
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
                        comparison_list(arena, added), comparison_list(arena, removed),
                        comparison->there);
    else if (added.count)
        explanation_add(comparison->why, CAUSE_NONE, "%s: %s here, but not in %s", what,
                        comparison_list(arena, added), comparison->there);
    else
        explanation_add(comparison->why, CAUSE_NONE, "%s: %s in %s, but not here", what,
                        comparison_list(arena, removed), comparison->there);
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
            strings_push(comparison->plan->arena, names, comparison_show(comparison, own->name));
    }
}

static void compare_hidden_variables(const struct comparison *comparison)
{
    struct strings names = {0};
    add_differing(comparison, comparison->now, comparison->before, &names);
    add_differing(comparison, comparison->before, comparison->now, &names);
    comparison_blame_each(comparison, CAUSE_VARIABLES, &names, "changed in the environment");
    if (names.count)
        explanation_add(comparison->why, CAUSE_NONE, "variables: %s not as in %s",
                        comparison_list(comparison->plan->arena, names), comparison->there);
}

static struct strings find_idle_macros(const struct comparison *comparison, struct strings now,
                                       struct strings before)
{
    struct arena *arena = comparison->plan->arena;
    struct strings differing = only_in(arena, &now, &before),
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

static void compare_without(const struct comparison *comparison, struct strings options,
                            struct strings earlier, const struct strings *idle)
{
    struct arena *arena = comparison->plan->arena;
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    options = without_macros(arena, options, idle);
    earlier = without_macros(arena, earlier, idle);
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

struct strings compare_options(const struct comparison *comparison)
{
    struct strings options = options_of(comparison, comparison->now),
                   earlier = options_of(comparison, comparison->before),
                   idle = find_idle_macros(comparison, options, earlier);
    compare_without(comparison, options, earlier, &idle);
    return idle;
}

bool compare_arguments(const struct comparison *comparison)
{
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    return compare_words(comparison, CAUSE_ARGUMENTS, "flags",
                         words_of(comparison, now->arguments, now->n_arguments),
                         words_of(comparison, before->arguments, before->n_arguments));
}
