/* Everything that a step's tool is given is in its key, but for what docs/keys.md lists. Drivers
 * sort the arguments:
 *
 *   keyed, macros  as they stand
 *   search         each folder as the sources' are: by its path only where paths are bound
 *   naming         where paths are bound, and as a need if the step writes a side file
 *   styling        a need if the step prints something
 *   maps           by what they make of the paths that are bound
 *   directories    with the sources' paths, where those reach debug information
 */
#include "client/keys/step_key.h"

#include "client/keys/environment.h"
#include "client/keys/sources.h"
#include "client/keys/tool.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>
#include <string.h>

/* For text that is keyed as it stands. If it names the checkout, so must the whole compile's
 * key. */
static void add_literal(struct build *build, struct key *key, const char *label, const char *text)
{
    text = places_alias_scratch(&build->places, text);
    build_need_location_if(build, bytes_of(text));
    key_add_text(key, label, text);
}

static void add_literals(struct build *build, struct key *key, const char *label,
                         const struct strings *list)
{
    EACH (text, list)
        add_literal(build, key, label, *text);
}

static struct strings source_paths(struct build *build, const struct step *step,
                                   bool with_directory)
{
    struct strings paths = {0};
    if (step->pass)
        EACH (file, &step->pass->unit.files)
            strings_push(build->arena, &paths, file->path);
    if (with_directory) {
        strings_push(build->arena, &paths, build->call->pwd);
        strings_push(build->arena, &paths, build->call->cwd);
        strings_append(build->arena, &paths, &step->directories);
    }
    return paths;
}

void step_key_add_location(struct build *build, const struct step *step, struct key *key)
{
    struct strings paths = source_paths(build, step, true);
    add_literals(build, key, "path", &paths);
    EACH (map, &step->maps) {
        add_literal(build, key, "map from", map->from);
        add_literal(build, key, "map to", map->to);
        key_add_number(key, "map kind", map->applies);
    }
}

void step_key_add_search(struct build *build, const struct step *step, struct key *key)
{
    struct strings variables =
        environment_select(build->arena, &step->command.env, VARIABLES_SEARCH);
    add_literals(build, key, "search", &step->search);
    add_literals(build, key, "search", &variables);
}

/* False where compilers disagree about the maps. */
static bool add_mapped(struct build *build, const struct step *step, unsigned kind, struct key *key)
{
    struct strings paths = source_paths(build, step, kind == MAP_DEBUG);
    EACH (path, &paths) {
        const char *mapped = step_map_path(build->arena, step, kind, *path);
        if (!mapped)
            return false;
        add_literal(build, key, "mapped path", mapped);
        /* The assembler maps the compiler's names once more, and its own directory. */
        for (const char *const *name = LIST(mapped, *path); kind == MAP_DEBUG && *name; name++) {
            const char *again = step_map_path(build->arena, step, MAP_ASSEMBLER, *name);
            if (!again)
                return false;
            add_literal(build, key, "assembled path", again == *name ? mapped : again);
        }
    }
    return true;
}

static void add_bindings(struct build *build, const struct step *step, struct key *key)
{
    key_add_number(key, "binds", step->binds);
    if ((step->binds & BIND_VERBATIM) ||
        ((step->binds & BIND_DEBUG) && !add_mapped(build, step, MAP_DEBUG, key)) ||
        ((step->binds & BIND_MACRO) && !add_mapped(build, step, MAP_MACRO, key))) {
        step_key_add_location(build, step, key);
        step_key_add_search(build, step, key);
        add_literals(build, key, "naming", &step->naming);
    } else if (step->binds & BIND_NAMES) {
        struct strings paths = source_paths(build, step, false);
        add_literals(build, key, "path", &paths);
    }
    if (step->pass && (step->binds & BIND_TIMES))
        EACH (access, &step->pass->trace->accesses)
            if (access_reads_file(*access) && !(*access)->ambient &&
                !text_matches((*access)->path, LIST("*.pch", "*.gch", "*.pcm")))
                key_add_number(key, "modified", (uint64_t)(*access)->seen->stamp.modified);
}

static bool add_input(struct build *build, const struct step *step, const struct plan_file *file,
                      struct key *key, struct error *err)
{
    struct digest digest;
    if (build_in_scratch(build, file->path)) {
        AUTO_CLOSE int fd = open(file->path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || !digest_of_fd(fd, &digest, NULL))
            return FAIL_ERRNO(err, "cannot read %s", file->path);
        key_add_digest(key, "input", &digest);
        return true;
    }
    struct need need = {NEED_FILE, places_hide(&build->places, path_tidy(build->arena, file->path)),
                        ACCESS_READ};
    return need_add_state(build, step, &need, key) ||
           FAIL(err, ERR_IO, "cannot read %s", file->path);
}

static void add_arguments(struct build *build, const struct step *step, struct key *key)
{
    EACH (argument, &step->keyed) {
        /* The text names the source by number. */
        if (step->pass && text_equal(*argument, step->source))
            key_add_text(key, "source", path_base(*argument));
        else
            add_literal(build, key, "argument", *argument);
    }
    add_literals(build, key, "macro", &step->macros);
    unsigned groups = step->opaque ? VARIABLES_KNOWN & ~(unsigned)VARIABLES_STYLE : VARIABLES_CODE;
    struct strings variables = environment_select(build->arena, &step->command.env, groups);
    EACH (variable, &variables)
        key_add_text(key, "variable", places_hide(&build->places, *variable));
}

/* nvcc's own passes have had the same search path. If they were silent, it draws no warning, and
 * the text shows all that it does. */
static bool is_search_shown(const struct build *build, const struct step *step)
{
    bool shown = step->pass->outlined != NULL;
    EACH (pass, &build->plan.passes)
        shown = shown && !(*pass)->wrapped && !(*pass)->printed.err.size;
    return shown;
}

/* A warning can tell a folder from a file, and from nothing. */
static void add_search(struct build *build, const struct step *step, struct key *key)
{
    struct strings words = {0}, variables = environment_select(build->arena, &step->command.env,
                                                               VARIABLES_SEARCH);
    strings_append(build->arena, &words, &step->search);
    EACH (variable, &variables) {
        struct strings folders = strings_split(build->arena, strchr(*variable, '=') + 1, ':');
        strings_push(build->arena, &words,
                     arena_printf(build->arena, "-%.*s", (int)strcspn(*variable, "="), *variable));
        strings_append(build->arena, &words, &folders);
    }
    EACH (word, &words) {
        if (places_movable(&build->places, *word))
            key_add_text(key, "search", NULL);
        else
            add_literal(build, key, "search", *word);
        if (**word != '-')
            key_add_number(key, "type",
                           snapshot_see(&build->snapshot, path_tidy(build->arena, *word))->type);
    }
}

bool step_key(struct build *build, const struct step *step, struct digest *digest,
              struct error *err)
{
    struct key key;
    key_start(&key, "step");
    key_add_digest(&key, "fingerprint", &build->fingerprint.shared);
    key_add_text(&key, "architecture", step->arch);
    /* A stale stamp puts a result under the key of other contents. */
    key_add_number(&key, "check", build->call->settings.check);
    EACH (tool, &step->tools)
        key_add_digest(&key, "tool", &(*tool)->digest);
    add_arguments(build, step, &key);
    add_bindings(build, step, &key);

    EACH (input, &step->inputs)
        if (!(step->pass && (*input)->marked) && !add_input(build, step, *input, &key, err))
            return false;
    if (step->pass)
        key_add_digest(&key, "text", &step->pass->unit.digest);
    if (step->pass && step->pass->shadow) {
        if (!is_search_shown(build, step))
            add_search(build, step, &key);
        if (!sources_add_to_key(build, step, &key, err))
            return false;
    }
    *digest = key_finish(&key);
    return true;
}
