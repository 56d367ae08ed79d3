#include "client/keys/needs.h"

#include "client/build.h"
#include "client/keys/environment.h"
#include "client/keys/sources.h"
#include "client/keys/step_key.h"
#include "common/file.h"
#include "common/process.h"
#include "common/text.h"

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
    if (need.kind != NEED_FILE)
        EACH (known, needs)
            if (known->kind == need.kind && text_equal(known->name, need.name))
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

static bool add_file(struct build *build, const struct step *step, const struct need *need,
                     struct key *key)
{
    const char *path = places_show(&build->places, need->name);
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

static struct strings variables_of(struct arena *arena, const struct command *command,
                                   const struct need *need)
{
    if (need->kind != NEED_VARIABLE)
        return environment_select(arena, &command->env,
                                  need->kind == NEED_STYLE ? VARIABLES_STYLE : VARIABLES_ALL);
    const char *value =
        text_equal(need->name, "TMPDIR") ? NULL : env_get(&command->env, need->name);
    return strings_from(arena, LIST(value));
}

/* They are taken as each tool gets them, since a wrapper may have changed them on the way. */
static void add_variables(struct build *build, const struct step *step, const struct need *need,
                          struct key *key)
{
    struct strings variables;
    EACH (other, &build->plan.steps)
        if (!step || *other == step) {
            variables = variables_of(build->arena, &(*other)->command, need);
            key_add_list(key, "variable", &variables);
        }
    EACH (pass, &build->plan.passes)
        if (!step && !(*pass)->shadow) {
            variables = variables_of(build->arena, &(*pass)->command, need);
            key_add_list(key, "variable", &variables);
        }
}

static void add_style(struct build *build, const struct step *step, struct key *key)
{
    key_add_number(key, "terminal", build->call->terminal.present);
    key_add_number(key, "columns", build->call->terminal.columns);
    EACH (other, &build->plan.steps)
        if (!step || *other == step)
            key_add_list(key, "option", &(*other)->styling);
}

bool need_add_state(struct build *build, const struct step *step, const struct need *need,
                    struct key *key)
{
    key_add_number(key, "need", need->kind);
    key_add_text(key, "name", need->name);
    key_add_number(key, "how", need->how);
    switch (need->kind) {
    case NEED_FILE:
        return add_file(build, step, need, key);
    case NEED_LOCATION:
        add_location(build, step, key);
        return true;
    case NEED_NAMING: /* The whole compile's key has both of these already. */
    case NEED_SEARCH:
        if (step)
            places_add_hidden(&build->places, key, "option",
                              need->kind == NEED_NAMING ? &step->naming : &step->search);
        return true;
    case NEED_SOURCES:
        return !step || !step->pass || sources_add_exactly(build, step, key);
    case NEED_VARIABLE:
    case NEED_ENVIRONMENT:
        add_variables(build, step, need, key);
        break;
    case NEED_STYLE:
        add_variables(build, step, need, key);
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
