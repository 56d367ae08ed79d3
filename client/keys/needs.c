#include "client/keys/needs.h"

#include "client/build.h"
#include "client/keys/environment.h"
#include "client/keys/step_key.h"
#include "client/keys/twins.h"
#include "common/file.h"
#include "common/path.h"
#include "common/process.h"
#include "common/text.h"

#include <stdlib.h>

bool needs_have(const struct needs *needs, enum need_kind kind)
{
    EACH (need, needs)
        if (need->kind == kind)
            return true;
    return false;
}

void needs_add(struct arena *arena, struct needs *needs, struct need need)
{
    /* Files come from a trace, which has each once, and are too many to compare. */
    if (!need.name)
        EACH (known, needs)
            if (known->kind == need.kind)
                return;
    PUSH(arena, needs, need);
}

static struct bytes identity(struct arena *arena, const struct need *need)
{
    return bytes_of(
        arena_printf(arena, "%d %u %s", need->kind, need->how, need->name ? need->name : ""));
}

struct needs needs_beyond(struct arena *arena, const struct needs *wanted, const struct needs *met)
{
    AUTO(table) known = {0};
    EACH (need, met)
        table_put(&known, identity(arena, need), need);
    struct needs rest = {0};
    EACH (need, wanted)
        if (!known.count || !table_get(&known, identity(arena, need)))
            PUSH(arena, &rest, *need);
    return rest;
}

const char *need_path(const struct build *build, const struct step *step, const struct need *need)
{
    if (need->kind == NEED_FILE)
        return places_show(&build->places, need->name);
    const struct pass *pass = need->kind == NEED_UNIT_FILE && step ? step->pass : NULL;
    size_t number = pass ? strtoul(need->name, NULL, 10) : 0;
    return pass && number < pass->unit.files.count
               ? path_tidy(build->arena, pass->unit.files.items[number].path)
               : NULL;
}

void needs_add_twins(struct build *build, const struct step *step, const struct needs *needs,
                     struct key *key)
{
    AUTO(trace) files = {.snapshot = &build->snapshot};
    EACH (need, needs) {
        const char *path = need->how & ACCESS_READ ? need_path(build, step, need) : NULL;
        if (path)
            trace_add_seen(&files, snapshot_see(&build->snapshot, path), ACCESS_READ, false);
    }
    struct twins twins = twins_find(&files);
    EACH (twin, &twins) {
        key_add_number(key, "same file", twin->same_file);
        key_add_number(key, "same time", twin->same_time);
    }
}

static bool add_file(struct build *build, const struct step *step, const struct need *need,
                     struct key *key)
{
    const char *path = need_path(build, step, need);
    if (!path)
        return false;
    /* The manifest would take such a path for one that moves with the checkout. */
    if (step && text_equal(path, need->name) && places_hold(&build->places, path))
        build_need(build, (struct need){.kind = NEED_LOCATION});
    struct seen *seen = snapshot_see(&build->snapshot, path);
    key_add_number(key, "type", seen->type);
    if (((need->how & ACCESS_READ) && seen_is_file(seen)) ||
        ((need->how & ACCESS_LIST) && seen->type == FILE_FOLDER)) {
        struct digest digest;
        if (!snapshot_digest(&build->snapshot, seen, &digest))
            return false;
        key_add_digest(key, "contents", &digest);
    }
    const char *link = need->how & ACCESS_LINK ? snapshot_link(&build->snapshot, seen) : NULL;
    key_add_text(key, "link", link ? places_hide(&build->places, link) : NULL);
    /* A program finds its parts from where it really lies. */
    const char *real =
        need->how & ACCESS_EXECUTE ? snapshot_real_path(&build->snapshot, seen) : NULL;
    key_add_text(key, "real", real ? places_hide(&build->places, real) : NULL);
    if (step) {
        pthread_mutex_lock(&build->lock);
        trace_add_seen(build->inputs, seen, need->how, false);
        pthread_mutex_unlock(&build->lock);
    }
    return true;
}

static void add_location(struct build *build, const struct step *step, struct key *key)
{
    if (step) {
        step_key_add_location(build, step, key);
        return;
    }
    EACH (anchor, &build->places.anchors)
        key_add_text(key, "anchor", anchor->path);
    key_add_text(key, "directory", build->call->cwd);
}

/* Variables count as each tool gets them, since a driver may have changed them on the way. */
static void add_style_variables(struct build *build, const struct command *command, struct key *key)
{
    struct strings variables = environment_select(build->arena, &command->env, VARIABLES_STYLE);
    key_add_list(key, "variable", &variables);
}

static void add_style(struct build *build, const struct step *step, struct key *key)
{
    key_add_number(key, "terminal", build->call->terminal.present);
    key_add_number(key, "columns", build->call->terminal.columns);
    EACH (other, &build->plan.steps)
        if (!step || *other == step) {
            key_add_list(key, "option", &(*other)->styling);
            add_style_variables(build, &(*other)->command, key);
        }
    EACH (pass, &build->plan.passes)
        if (!step && !(*pass)->shadow)
            add_style_variables(build, &(*pass)->command, key);
}

bool need_add_state(struct build *build, const struct step *step, const struct need *need,
                    struct key *key)
{
    key_add_number(key, "need", need->kind);
    key_add_text(key, "name", need->name);
    key_add_number(key, "how", need->how);
    switch (need->kind) {
    case NEED_FILE:
    case NEED_UNIT_FILE:
        return add_file(build, step, need, key);
    case NEED_LOCATION:
        add_location(build, step, key);
        return true;
    case NEED_NAMING: /* The whole compile's key has both of these already. */
        if (step)
            places_add_hidden(&build->places, key, "option", &step->naming);
        return true;
    case NEED_SEARCH:
        if (step)
            step_key_add_search(build, step, key);
        return true;
    case NEED_STYLE:
        add_style(build, step, key);
        break;
    case NEED_MACHINE:
        key_add_text(key, "machine", environment_machine(build->arena));
        break;
    default:
        return false;
    }
    if (step)
        build_need(build, *need);
    return true;
}
