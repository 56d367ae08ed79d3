#include "client/keys/compile_key.h"

#include "client/drivers/variables.h"
#include "client/keys/dependencies.h"
#include "common/path.h"
#include "common/text.h"

#include <string.h>

/* A map from above one of the project's folders leaves the rest of that folder's path in the
 * output, unless a later map replaces the folder whole. */
static void add_map_remainders(const struct plan *plan, struct key *key,
                               const struct strings *prefixes)
{
    EACH (root, &plan->roots.all) {
        struct strings remainders = {0};
        EACH (prefix, prefixes) {
            const char *rest = text_after(root->path, *prefix);
            if (rest && !*rest)
                remainders.count = 0;
            else if (rest)
                strings_push(plan->arena, &remainders, rest);
        }
        key_add_list(key, "left by a map", &remainders);
    }
}

static void add_command(const struct plan *plan, struct key *key, const struct command *command,
                        const struct strings *styling)
{
    struct strings variables =
        variables_select(plan->arena, &command->env, VARIABLES_CODE | VARIABLES_SEARCH);
    roots_add_hidden(&plan->roots, key, "variable", &variables);
    struct strings prefixes = {0};
    EACH (argument, &command->argv) {
        const char *map = strstr(*argument, "-prefix-map=");
        if (map && (map = strchr(map, '=')))
            strings_push(plan->arena, &prefixes,
                         arena_copy(plan->arena, map + 1, strcspn(map + 1, "=")));
        if (!strings_have(styling, *argument))
            key_add_text(key, "argument", roots_hide(&plan->roots, *argument));
    }
    add_map_remainders(plan, key, &prefixes);
}

static void add_step(const struct plan *plan, struct key *key, const struct step *step)
{
    key_add_text(key, "step", step->tool);
    add_command(plan, key, &step->command, &step->options.styling);
    roots_add_hidden(&plan->roots, key, "planned", &step->options.keyed);
    roots_add_hidden(&plan->roots, key, "planned macro", &step->options.macros);
    roots_add_hidden(&plan->roots, key, "planned search", &step->options.search);
    roots_add_hidden(&plan->roots, key, "planned name", &step->options.naming);
    struct strings prefixes = {0};
    EACH (map, &step->options.maps) {
        strings_push(plan->arena, &prefixes, map->from);
        key_add_text(key, "map from", roots_hide(&plan->roots, map->from));
        key_add_text(key, "map to", roots_hide(&plan->roots, map->to));
    }
    add_map_remainders(plan, key, &prefixes);
    EACH (tool, &step->tools)
        key_add_digest(key, "tool", &(*tool)->digest);
}

bool manifest_key(const struct plan *plan, struct cache_key *out)
{
    const struct roots *roots = &plan->roots;
    struct key_fields fields = fields_start(plan, NULL, "manifest");
    struct key *key = &fields.key;
    key_add_digest(key, "fingerprint", &plan->fingerprint.whole);
    key_add_number(key, "paths", plan->call->settings.paths);
    key_add_number(key, "check", plan->call->settings.check);
    struct strings paths = strings_from(
        plan->arena, LIST(plan->call->pwd, plan->call->cwd, plan->output, plan->depfile));
    roots_add_hidden(roots, key, "path", &paths);
    key_add_list(key, "note", &plan->notes);
    EACH (speaker, &plan->transcript) {
        key_add(key, "out", speaker->printed.out);
        key_add(key, "err", speaker->printed.err);
    }
    EACH (pass, &plan->passes)
        if (!(*pass)->for_key_only)
            add_command(plan, key, &(*pass)->command, &(struct strings){0});
    EACH (step, &plan->steps)
        add_step(plan, key, *step);
    fields_add_same_folders(&fields, &plan->toolchain.header_dirs);
    /* Tools escape such a folder in ways that a placeholder cannot follow. */
    EACH (root, &roots->all)
        key_add_text(key, "odd folder", path_is_plain(root->path) ? NULL : root->path);

    /* With the source in the key, each version of it has its own list of headers. */
    struct dependency source = dependency_on_file(plan, roots->source);
    bool readable = dependency_add_state(&fields, &source);
    *out = fields_finish(&fields);
    return readable;
}

struct digest direct_key(const struct call *call)
{
    struct strings variables = variables_select(call->arena, &call->command.env, VARIABLES_KNOWN);
    struct key key;
    key_start(&key, "recall");
    key_add_text(&key, "version", CUBBY_VERSION);
    key_add_text(&key, "program", call->command.program);
    key_add_list(&key, "argument", &call->command.argv);
    key_add_list(&key, "variable", &variables);
    key_add_text(&key, "directory", call->cwd);
    key_add_text(&key, "spelling", call->pwd);
    key_add_text(&key, "machine", call_boot_id(call->arena));
    key_add_number(&key, "terminal", call->terminal.present);
    key_add_number(&key, "columns", call->terminal.columns);
    key_add_number(&key, "paths", call->settings.paths);
    key_add_text(&key, "root", call->settings.root);
    key_add_number(&key, "require", call->settings.require);
    key_add_number(&key, "relax", call->settings.relax);
    return key_finish(&key);
}
