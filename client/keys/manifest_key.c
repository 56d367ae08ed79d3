#include "client/keys/manifest_key.h"

#include "client/keys/environment.h"
#include "client/keys/tool.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

/* A map from above one of the project's folders leaves the rest of that folder's path in the
 * output, unless a later map replaces the folder whole. */
static void add_map_remainders(const struct build *build, struct key *key,
                               const struct strings *prefixes)
{
    EACH (anchor, &build->places.anchors) {
        struct strings remainders = {0};
        EACH (prefix, prefixes) {
            const char *rest = text_after(anchor->path, *prefix);
            if (rest && !*rest)
                remainders.count = 0;
            else if (rest)
                strings_push(build->arena, &remainders, rest);
        }
        key_add_list(key, "left by a map", &remainders);
    }
}

static void add_command(const struct build *build, struct key *key, const struct command *command,
                        const struct strings *styling)
{
    struct strings variables =
        environment_select(build->arena, &command->env, VARIABLES_CODE | VARIABLES_SEARCH);
    places_add_hidden(&build->places, key, "variable", &variables);
    struct strings prefixes = {0};
    EACH (argument, &command->argv) {
        const char *map = strstr(*argument, "-prefix-map=");
        if (map && (map = strchr(map, '=')))
            strings_push(build->arena, &prefixes,
                         arena_copy(build->arena, map + 1, strcspn(map + 1, "=")));
        if (!strings_have(styling, *argument))
            key_add_text(key, "argument", places_hide(&build->places, *argument));
    }
    add_map_remainders(build, key, &prefixes);
}

static void add_step(const struct build *build, struct key *key, const struct step *step)
{
    key_add_text(key, "step", step->tool);
    add_command(build, key, &step->command, &step->styling);
    places_add_hidden(&build->places, key, "planned", &step->keyed);
    places_add_hidden(&build->places, key, "planned macro", &step->macros);
    places_add_hidden(&build->places, key, "planned search", &step->search);
    places_add_hidden(&build->places, key, "planned name", &step->naming);
    struct strings prefixes = {0};
    EACH (map, &step->maps) {
        strings_push(build->arena, &prefixes, map->from);
        key_add_text(key, "map from", places_hide(&build->places, map->from));
        key_add_text(key, "map to", places_hide(&build->places, map->to));
    }
    add_map_remainders(build, key, &prefixes);
    EACH (tool, &step->tools)
        key_add_digest(key, "tool", &(*tool)->digest);
}

bool manifest_key(struct build *build, struct digest *digest)
{
    const struct plan *plan = &build->plan;
    const struct places *places = &build->places;
    struct key key;
    key_start(&key, "manifest");
    key_add_digest(&key, "fingerprint", &build->fingerprint.whole);
    key_add_number(&key, "paths", build->call->settings.paths);
    key_add_number(&key, "check", build->call->settings.check);
    struct strings paths = strings_from(
        build->arena, LIST(build->call->pwd, build->call->cwd, plan->output, plan->depfile));
    places_add_hidden(&build->places, &key, "path", &paths);
    key_add_list(&key, "note", &plan->notes);
    EACH (printed, &plan->transcript) {
        key_add(&key, "out", (*printed)->out);
        key_add(&key, "err", (*printed)->err);
    }
    EACH (pass, &plan->passes)
        if (!(*pass)->shadow)
            add_command(build, &key, &(*pass)->command, &(struct strings){0});
    EACH (step, &plan->steps)
        add_step(build, &key, *step);
    /* Tools escape such a folder in ways that a placeholder cannot follow. */
    EACH (anchor, &places->anchors)
        key_add_text(&key, "odd folder", places_is_plain(anchor->path) ? NULL : anchor->path);

    /* With the source in the key, each version of it has its own list of headers. */
    struct need source = {NEED_FILE, places_hide(places, path_tidy(build->arena, places->source)),
                          ACCESS_READ};
    bool readable = need_add_state(build, NULL, &source, &key);
    *digest = key_finish(&key);
    return readable;
}
