#include "client/explain/record_setting.h"

#include "client/drivers/arguments.h"
#include "client/drivers/driver.h"
#include "client/explain/record.h"
#include "client/plan/directives.h"
#include "common/config_value.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/release.h"

#define SEED "-frandom-seed="

const char *record_macro_with_path(const struct plan *plan, const struct strings *argv)
{
    EACH (word, argv) {
        const char *macro =
            word > argv->items && text_equal(word[-1], "-D") ? *word : text_after(*word, "-D");
        if (macro && roots_appear(&plan->roots, bytes_of(macro)))
            return macro;
    }
    return NULL;
}

/* A prefix map changes what the compiler makes of a path, and not a path in a macro or an option.
 */
static bool has_path_in_option(const struct plan *plan, const struct step *step)
{
    const struct roots *roots = &plan->roots;
    EACH (word, &step->options.macros)
        if (roots_appear(roots, bytes_of(*word)))
            return true;
    EACH (word, &step->options.keyed)
        if (!text_ends(*word, roots->source) &&
            roots_appear(roots, bytes_of(roots_alias_scratch(roots, *word))))
            return true;
    return step->pass && record_macro_with_path(plan, &step->pass->command.argv);
}

static bool can_be_relative(const struct plan *plan, const struct step *step)
{
    unsigned lasting = BIND_VERBATIM | BIND_TIMES | (step->traits.spells_types ? BIND_NAMES : 0U);
    /* A kind of map that the user gives is left to the user. */
    EACH (map, &step->options.maps)
        if (!plan_in_scratch(plan, map->from))
            return false;
    return !(step->binds & lasting) && !step->traits.names_root &&
           !has_path_in_option(plan, step) &&
           !(step->text && (step->text->directives & DIRECTIVES_SPELL_ROOT));
}

bool record_paths_can_be_relative(const struct comparison *comparison)
{
    const struct plan *plan = comparison->plan;
    /* Without a known root, the ids of device code hold absolute paths. */
    bool can = plan->call->settings.paths == PATHS_EXACT && !comparison->done->inputs.dated &&
               (plan->roots.project_known || !plan->toolchain.gpu_name) &&
               path_is_plain(record_root(plan->arena, comparison->before)) &&
               path_is_plain(record_directory(plan->arena, comparison->before));
    EACH (root, &plan->roots.all)
        can = can && path_is_plain(root->path);
    EACH (result, &comparison->done->results)
        can = can && can_be_relative(plan, &(*result)->step);
    return can;
}

static bool is_seed(ProtobufCBinaryData word)
{
    return word.len >= strlen(SEED) && memcmp(word.data, SEED, strlen(SEED)) == 0;
}

/* Sets `relax` if they differ in a seed, and fails if they differ in anything else. */
static bool match_words(const ProtobufCBinaryData *now, size_t count,
                        const ProtobufCBinaryData *before, size_t before_count, unsigned *relax)
{
    for (size_t i = 0; i < count && count == before_count; i++) {
        if (!record_fields_differ(now[i], before[i]))
            continue;
        if (!is_seed(now[i]) || !is_seed(before[i]))
            return false;
        *relax |= RELAX_RANDOM_SEED;
    }
    return count == before_count;
}

/* Not one in a response file, nor that of a driver with a host compiler. */
static bool seed_is_replaceable(const struct plan *plan)
{
    size_t given = 0, all = 0;
    struct strings words = arguments_expand(plan->arena, NULL, &plan->call->command.argv);
    EACH (word, &plan->call->command.argv)
        given += text_starts(*word, SEED);
    EACH (word, &words)
        all += text_starts(*word, SEED);
    return given && given == all && !plan->steps.items[0]->driver->host_option;
}

static bool match_items(Entry__CompileRecord__Item *const *now, size_t count,
                        Entry__CompileRecord__Item *const *before, size_t before_count)
{
    AUTO(table) earlier = {0};
    record_index(before, before_count, &earlier);
    for (size_t i = 0; i < count; i++) {
        const Entry__CompileRecord__Item *old = table_get(&earlier, field_bytes(now[i]->name));
        if (!old || record_fields_differ(now[i]->hash, old->hash))
            return false;
    }
    return count == before_count;
}

static bool are_system_libraries(struct strings paths)
{
    EACH (path, &paths)
        if (!tool_is_system_library(*path))
            return false;
    return paths.count;
}

static bool match_toolchain(const struct comparison *comparison, unsigned *relax)
{
    struct arena *arena = comparison->plan->arena;
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    for (size_t i = 0; i < now->n_toolchain && now->n_toolchain == before->n_toolchain; i++) {
        const Entry__CompileRecord__Item *part = now->toolchain[i], *old = before->toolchain[i];
        if (!record_fields_differ(part->hash, old->hash))
            continue;
        if (record_fields_differ(part->version, old->version) ||
            !are_system_libraries(record_members_only_in(arena, now, before, part->name)) ||
            !are_system_libraries(record_members_only_in(arena, before, now, part->name)))
            return false;
        *relax |= RELAX_SYSTEM_LIBRARIES;
    }
    return now->n_toolchain == before->n_toolchain;
}

static bool match_surroundings(const struct comparison *comparison)
{
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    const struct inputs *inputs = &comparison->done->inputs;
    return before->key_version == KEY_VERSION && now->key.len && before->key.len &&
           !inputs->preprocess_again && !inputs->timed && !inputs->unobserved &&
           comparison->plan->call->settings.require == REQUIRE_ANY &&
           !dependencies_have(&inputs->others, DEPENDS_ON_MACHINE) &&
           !record_fields_differ(now->layout, before->layout) &&
           !(dependencies_have(&inputs->others, DEPENDS_ON_STYLE) &&
             record_fields_differ(now->style, before->style));
}

const char *record_setting(const struct comparison *comparison)
{
    const struct plan *plan = comparison->plan;
    const Entry__CompileRecord *now = comparison->now, *before = comparison->before;
    unsigned relax = 0;
    bool moved = record_fields_differ(now->location, before->location) &&
                 dependencies_have(&comparison->done->inputs.others, DEPENDS_ON_LOCATION);
    if (!match_surroundings(comparison) || !match_toolchain(comparison, &relax) ||
        !match_words(now->arguments, now->n_arguments, before->arguments, before->n_arguments,
                     &relax) ||
        !match_words(now->planned, now->n_planned, before->planned, before->n_planned, &relax) ||
        !match_words(now->variables, now->n_variables, before->variables, before->n_variables,
                     &relax) ||
        !match_items(now->hidden_variables, now->n_hidden_variables, before->hidden_variables,
                     before->n_hidden_variables) ||
        !match_items(now->files, now->n_files, before->files, before->n_files) ||
        (relax & plan->call->settings.relax) ||
        ((relax & RELAX_RANDOM_SEED) && !seed_is_replaceable(plan)) ||
        (moved && !record_paths_can_be_relative(comparison)))
        return NULL;

    struct strings settings = {0};
    if (moved)
        strings_push(plan->arena, &settings, "paths = relative");
    if (relax)
        strings_push(plan->arena, &settings,
                     arena_printf(plan->arena, "relax = %s",
                                  config_value_flags(plan->arena, RELAX_NAMES,
                                                     relax | plan->call->settings.relax)));
    return settings.count ? strings_join(plan->arena, &settings, " and ") : NULL;
}
