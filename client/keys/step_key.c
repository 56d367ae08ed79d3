/* Everything that a step's tool is given is in its key, but for what docs/keys.md lists. Drivers
 * sort the arguments:
 *
 *   keyed, macros  as they stand
 *   search         each folder as the sources' are: by its path only where paths are bound
 *   parts          by base name and contents, and otherwise as search folders
 *   naming         where paths are bound, and as a dependency if the step writes a side file
 *   styling        where all paths are bound, and as a dependency if the step prints something
 *   maps           by what they make of the paths that are bound
 *   debug_*        with the sources' paths, where those reach debug information
 */
#include "client/keys/step_key.h"

#include "client/drivers/variables.h"
#include "client/keys/dependencies.h"
#include "client/plan/sources.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>

static void add_arguments(struct key_fields *fields)
{
    const struct plan *plan = fields->plan;
    const struct step *step = fields->step;
    EACH (argument, &step->options.keyed) {
        /* The text names the source by number. */
        if (step->text && text_equal(*argument, step->source))
            key_add_text(&fields->key, "source", path_base(*argument));
        else if (strings_have(&step->options.parts, *argument))
            key_add_text(&fields->key, "part", path_base(*argument));
        else
            fields_add_literal(fields, "argument", *argument);
    }
    fields_add_literals(fields, "macro", &step->options.macros);
    unsigned groups =
        step->traits.opaque ? VARIABLES_KNOWN & ~(unsigned)VARIABLES_STYLE : VARIABLES_CODE;
    struct strings variables = variables_select(plan->arena, &step->command.env, groups);
    EACH (variable, &variables)
        key_add_text(&fields->key, "variable", roots_hide(&plan->roots, *variable));
}

/* False where compilers disagree about the maps. */
static bool add_mapped(struct key_fields *fields, unsigned kind)
{
    struct arena *arena = fields->plan->arena;
    struct strings paths = fields_source_paths(fields, kind == MAP_DEBUG);
    EACH (path, &paths) {
        const char *mapped = step_map_path(arena, fields->step, kind, *path);
        if (!mapped)
            return false;
        fields_add_literal(fields, "mapped path", mapped);
        /* gcc 12 maps its directory twice. */
        const char *twice =
            kind == MAP_DEBUG ? step_map_path(arena, fields->step, kind, mapped) : mapped;
        if (!twice)
            return false;
        if (!text_equal(twice, mapped))
            fields_add_literal(fields, "path mapped twice", twice);
        /* The assembler maps the compiler's names once more, and its own directory. */
        for (const char *const *name = LIST(mapped, *path); kind == MAP_DEBUG && *name; name++) {
            const char *again = step_map_path(arena, fields->step, MAP_ASSEMBLER, *name);
            if (!again)
                return false;
            fields_add_literal(fields, "assembled path", again == *name ? mapped : again);
        }
    }
    return true;
}

static void add_bindings(struct key_fields *fields)
{
    const struct step *step = fields->step;
    key_add_number(&fields->key, "binds", step->binds);
    if ((step->binds & BIND_VERBATIM) ||
        ((step->binds & BIND_DEBUG) && !add_mapped(fields, MAP_DEBUG)) ||
        ((step->binds & BIND_MACRO) && !add_mapped(fields, MAP_MACRO))) {
        fields_add_location(fields);
        fields_add_search(fields);
        fields_add_literals(fields, "naming", &step->options.naming);
    } else if (step->binds & BIND_NAMES) {
        struct strings paths = fields_source_paths(fields, false);
        fields_add_literals(fields, "path", &paths);
    }
    /* An option that may record paths may record other options, as a precompiled header does. */
    if (step->binds & BIND_VERBATIM)
        fields_add_literals(fields, "styling", &step->options.styling);
    if (step->text && (step->binds & BIND_TIMES))
        EACH (access, &step->text->trace->accesses)
            if (access_reads_file(*access) && !(*access)->ambient &&
                !path_is_precompiled((*access)->path) &&
                ((step->binds & BIND_SOURCE_TIME) ||
                 !roots_same(&fields->plan->roots, (*access)->path, step->source)))
                key_add_number(&fields->key, "modified", (uint64_t)(*access)->seen->stamp.modified);
}

static bool add_input(struct key_fields *fields, const struct plan_file *file, struct error *err)
{
    struct digest digest;
    if (strings_have(&fields->step->options.parts, file->path)) {
        struct snapshot *snapshot = fields->plan->snapshot;
        struct seen *seen = snapshot_see(snapshot, path_tidy(fields->plan->arena, file->path));
        if (!snapshot_digest(snapshot, seen, &digest))
            return FAIL(err, ERR_IO, "cannot read %s", file->path);
        key_add_digest(&fields->key, "part", &digest);
        return true;
    }
    if (!plan_in_scratch(fields->plan, file->path)) {
        struct dependency input = dependency_on_file(fields->plan, file->path);
        return dependency_add_state(fields, &input) ||
               FAIL(err, ERR_IO, "cannot read %s", file->path);
    }
    AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !digest_of_fd(fd, &digest, NULL))
        return FAIL_ERRNO(err, "cannot read %s", file->path);
    key_add_digest(&fields->key, "input", &digest);
    return true;
}

/* A warning can tell a folder from a file, and from nothing. */
static void add_search_folders(struct key_fields *fields)
{
    const struct plan *plan = fields->plan;
    struct strings words = {0};
    struct strings variables =
        variables_select(plan->arena, &fields->step->command.env, VARIABLES_SEARCH);
    strings_append(plan->arena, &words, &fields->step->options.search);
    EACH (variable, &variables) {
        struct strings folders = strings_split(plan->arena, strchr(*variable, '=') + 1, ':');
        strings_push(plan->arena, &words,
                     arena_printf(plan->arena, "-%.*s", (int)strcspn(*variable, "="), *variable));
        strings_append(plan->arena, &words, &folders);
    }
    EACH (word, &words) {
        if (roots_movable(&plan->roots, *word))
            key_add_text(&fields->key, "search", NULL);
        else
            fields_add_literal(fields, "search", *word);
        if (**word != '-')
            key_add_number(&fields->key, "type",
                           snapshot_see(plan->snapshot, path_tidy(plan->arena, *word))->type);
    }
}

/* The whole contents of every file that the pass read, since its tool reads them again. */
static bool add_sources(struct key_fields *fields, struct error *err)
{
    EACH (item, &fields->step->text->trace->accesses) {
        const struct access *access = *item;
        struct digest digest;
        if (!access_reads_file(access) || access->ambient ||
            step_has_tool(fields->step, access->path))
            continue;
        if (!source_digest(fields->plan, fields->step, access->seen, &digest))
            return FAIL(err, ERR_IO, "%s changed during the compile", access->path);
        key_add_digest(&fields->key, "source", &digest);
    }
    return true;
}

static struct key_fields start_with_command(const struct plan *plan, const struct step *step,
                                            const char *purpose)
{
    struct key_fields fields = fields_start(plan, step, purpose);
    key_add_digest(&fields.key, "fingerprint", &plan->fingerprint.shared);
    key_add_text(&fields.key, "architecture", step->arch);
    /* A stale stamp puts a result under the key of other contents. */
    key_add_number(&fields.key, "check", plan->call->settings.check);
    EACH (tool, &step->tools)
        key_add_digest(&fields.key, "tool", &(*tool)->digest);
    add_arguments(&fields);
    return fields;
}

bool back_end_key(const struct plan *plan, const struct step *step, const struct digest *form,
                  struct cache_key *out)
{
    struct step back_end = *step;
    back_end.options.macros = (struct strings){0};
    struct key_fields fields = start_with_command(plan, &back_end, "back end");
    EACH (input, &step->inputs)
        if (strings_have(&step->options.parts, (*input)->path) && !add_input(&fields, *input, NULL))
            return false;
    key_add_digest(&fields.key, "intermediate form", form);
    *out = fields_finish(&fields);
    return true;
}

bool step_key(const struct plan *plan, const struct step *step, struct cache_key *out,
              struct error *err)
{
    struct key_fields fields = start_with_command(plan, step, "step");
    add_bindings(&fields);
    EACH (input, &step->inputs)
        if (!(step->text && (*input)->marked) && !add_input(&fields, *input, err))
            return false;
    if (step->text)
        key_add_digest(&fields.key, "text", &step->text->unit.digest);
    if (step_compiles_sources(step)) {
        if (!step->traits.search_is_shown)
            add_search_folders(&fields);
        if (!add_sources(&fields, err))
            return false;
    }
    fields.names_root |= step->traits.names_root;
    *out = fields_finish(&fields);
    return true;
}
