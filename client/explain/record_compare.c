#include "client/explain/record_compare.h"

#include "client/explain/record.h"
#include "client/explain/record_setting.h"

#include <string.h>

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
    const char *macro =
        record_macro_with_path(comparison->plan, &comparison->plan->call->command.argv);
    if (!through && macro) /* Without its value, which differs from checkout to checkout. */
        through = arena_printf(arena, "-D%.*s", (int)strcspn(macro, "="), macro);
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

void record_compare(const struct comparison *comparison)
{
    struct toolchain_change change = compare_toolchain(comparison);
    struct strings idle = compare_options(comparison);
    size_t said = comparison->why->reasons.count;
    compare_files(comparison, change.other_version);
    compare_location(comparison);
    if (change.architectures && comparison->why->cause == CAUSE_ARCHITECTURES &&
        said == comparison->why->reasons.count)
        explain_kept_architectures(comparison, change.architectures);
    if (idle.count && comparison->why->cause)
        explanation_add(comparison->why, CAUSE_NONE,
                        "flags that differ too, but that no file names: %s",
                        comparison_list(comparison->plan->arena, idle));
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
    } else if (!compare_arguments(comparison)) {
        explanation_blame(why, CAUSE_KEY, cause_label(CAUSE_KEY));
        explanation_add(why, CAUSE_NONE,
                        "its key differs from that of %s, but not by a source, a flag or the "
                        "toolchain; a search folder, a link or a file's time may have changed",
                        comparison->there);
    }
}
