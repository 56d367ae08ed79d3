/* An argument is in the key as it stands unless a driver knows better and has put it elsewhere:
 *
 *   macros       only those that the sources name; the text shows their effect
 *   search       the text shows their effect; a need if the step itself looks for a file
 *   naming       a need if the step writes a side file
 *   styling      a need if the step prints something
 *   directories  with the sources' paths, where options put those into the output
 */
#include "client/keys/step_key.h"

#include "client/keys/environment.h"
#include "client/keys/sources.h"
#include "client/keys/tool.h"
#include "common/path.h"
#include "common/text.h"

#include <fcntl.h>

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

static void add_mapped(struct build *build, const struct step *step, unsigned kind, struct key *key)
{
    struct strings paths = source_paths(build, step, kind == MAP_DEBUG);
    EACH (path, &paths) {
        const char *mapped = step_map_path(build->arena, step, kind, *path);
        if (!mapped) {
            step_key_add_location(build, step, key);
            return;
        }
        add_literal(build, key, "mapped path", mapped);
    }
}

static void add_bindings(struct build *build, const struct step *step, struct key *key)
{
    const struct pass *pass = step->pass;
    key_add_number(key, "binds", step->binds);
    if (step->binds & BIND_VERBATIM) {
        step_key_add_location(build, step, key);
        add_literals(build, key, "naming", &step->naming);
        add_literals(build, key, "search", &step->search);
    } else if (step->binds & BIND_DEBUG) {
        add_mapped(build, step, MAP_DEBUG, key);
    }
    /* clang spells a lambda's type with its path, which constant evaluation may leave no trace
     * of. */
    bool spells_types = text_equal(step->tool, "clang") && build->plan.toolchain.cxx;
    /* nvcc's own tools know no prefix map, and most such uses are in host code, which they pass
     * on. */
    bool unmappable = pass && !pass->shadow && build->call->settings.paths == PATHS_RELATIVE;
    if (pass && !unmappable &&
        (pass->unit.asks_for_name || (spells_types && pass->unit.asks_for_signature)))
        add_mapped(build, step, MAP_MACRO, key);
    if (pass && (step->binds & BIND_TIMES))
        EACH (access, &pass->trace->accesses)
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
    unsigned groups = step->opaque ? VARIABLES_KNOWN & ~(unsigned)VARIABLES_STYLE
                                   : VARIABLES_CODE | (step->pass ? 0 : VARIABLES_SEARCH);
    struct strings variables = environment_select(build->arena, &step->command.env, groups);
    EACH (variable, &variables)
        key_add_text(key, "variable", places_hide(&build->places, *variable));
}

/* The pass is silent, so it does not show a warning about a folder that is missing or is a file. */
static void add_search_faults(struct build *build, const struct step *step, struct key *key)
{
    EACH (dir, &step->search_dirs) {
        const struct seen *seen = snapshot_see(&build->snapshot, path_tidy(build->arena, *dir));
        if (seen->type != FILE_FOLDER && (step->checks_search || seen->type != FILE_ABSENT))
            add_literal(build, key, seen->type == FILE_ABSENT ? "missing folder" : "no folder",
                        *dir);
        else if (step->checks_search && !places_movable(&build->places, *dir))
            key_add_text(key, "folder", *dir);
    }
}

bool step_key(struct build *build, struct step *step, struct digest *digest, struct error *err)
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
    add_search_faults(build, step, &key);

    EACH (input, &step->inputs)
        if (!(step->pass && (*input)->marked) && !add_input(build, step, *input, &key, err))
            return false;
    if (step->pass)
        key_add_digest(&key, "text", &step->pass->unit.digest);
    if (!step->pass)
        add_literals(build, &key, "macro", &step->macros);
    else if (step->pass->shadow && !sources_add_to_key(build, step, &key, err))
        return false;
    *digest = key_finish(&key);
    return true;
}
