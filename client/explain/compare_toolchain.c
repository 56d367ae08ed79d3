/* What differs between two records' toolchains. */
#include "client/drivers/driver.h"
#include "client/explain/comparison.h"
#include "client/explain/record.h"
#include "client/observe/hazards.h"
#include "common/path.h"
#include "common/text.h"

/* Thrust and CUB put the list of architectures into their namespace's name. */
void explain_kept_architectures(const struct comparison *comparison, const char *before)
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
    bool by_name =
        text_equal(comparison_show(comparison, part->name), comparison->plan->toolchain.gpu_name);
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
    const char *name = comparison_show(comparison, part->name),
               *version = comparison_show(comparison, part->version);
    EACH (path, &fresh)
        explanation_blame(comparison->why, CAUSE_TOOLCHAIN,
                          arena_printf(arena, "%s %s (%s)", *path,
                                       strings_have(&there, *path) ? "changed" : "is now used",
                                       name));
    explanation_add(comparison->why, CAUSE_NONE, "%s (%s): other contents than in %s, at %s", name,
                    version, comparison->there, comparison_list(arena, fresh));
}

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

/* An opaque plan has not even a target. */
static bool knows_toolchain(const Entry__CompileRecord *record)
{
    return record->n_toolchain &&
           record_fields_differ(record->toolchain[0]->version, field_of_text("unknown"));
}

struct toolchain_change compare_toolchain(const struct comparison *comparison)
{
    struct toolchain_change change = {0};
    if (knows_toolchain(comparison->now) != knows_toolchain(comparison->before))
        return change;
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
        const char *name = comparison_show(comparison, part->name),
                   *version = comparison_show(comparison, part->version),
                   *earlier = old ? comparison_show(comparison, old->version) : "none";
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
