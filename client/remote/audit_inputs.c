#include "client/remote/audit_inputs.h"

#include "client/drivers/variables.h"
#include "client/remote/action.h"
#include "client/remote/execute.h"
#include "client/remote/hint.h"
#include "client/remote/launcher.h"
#include "client/remote/progress.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/launch.h"

#include <entry.pb-c.h>
#include <fcntl.h>
#include <string.h>

enum {
    SHARE_OF_STORE = 4,
    BATCH_SIZE = 4 << 20
};

static bool is_secret(struct arena *arena, const char *variable)
{
    return text_matches(arena_copy(arena, variable, strcspn(variable, "=")),
                        LIST("*TOKEN*", "*SECRET*", "*KEY*", "*PASS*", "*CREDENTIAL*", "*AUTH*"));
}

static const char *obstacle(const struct planner *planner, const struct inputs *inputs,
                            const struct step_results *results)
{
    const struct plan *plan = &planner->plan;
    if (!planner->daemon->wants_replays)
        return "the server did not ask for it";
    if (!plan->call->settings.ship_sources)
        return "its writer has ship_sources off";
    if (inputs->unobserved)
        return "a script takes part, and may read any variable";
    if (plan->is_fleeting || inputs->preprocess_again || inputs->timed || plan->trace->hardware ||
        dependencies_have(&inputs->others, DEPENDS_ON_MACHINE))
        return "it depends on the clock or on its writer's hardware";
    struct strings variables =
        variables_select(plan->arena, &plan->call->command.env, VARIABLES_KNOWN);
    EACH (result, results) {
        if ((*result)->step.traits.native)
            return "it depends on its writer's processor";
        EACH (variable, &variables)
            if ((*result)->step.traits.opaque && is_secret(plan->arena, *variable))
                return "its key has a variable that may be a secret";
    }
    if (inputs->unstorable)
        return inputs->unstorable;
    return trace_changed(inputs->files, NULL) ? "an input changed during the compile" : NULL;
}

static bool fill_root(const struct observer *observer, struct input_root *root, struct error *err)
{
    const struct plan *plan = root->plan;
    for (const char *const *folder = LIST("/" LAUNCHER_FOLDER, "/proc", "/dev"); *folder; folder++)
        input_root_put_folder(root, *folder);
    bool ok = input_root_mirror(root, plan->call->pwd, false, err) &&
              (!plan->output ||
               input_root_mirror(root, path_dir(plan->arena, plan->output), false, err)) &&
              (!plan->depfile ||
               input_root_mirror(root, path_dir(plan->arena, plan->depfile), false, err));
    EACH (trace, &observer->traces)
        EACH (item, &(*trace)->accesses) {
            const struct access *access = *item;
            /* The server brings its own `cubby`. */
            if (!ok || !access_is_input(access) ||
                (root->launcher && text_equal(access->path, root->launcher->path)))
                continue;
            ok = input_root_mirror(root, access->path, access_reads_file(access), err);
            if (access->how & ACCESS_LIST)
                input_root_mirror_names(root, access->path);
        }
    return ok;
}

static Entry__Job *job_of(const struct plan *plan, const struct inputs *inputs)
{
    struct arena *arena = plan->arena;
    const struct call *call = plan->call;
    const struct command *command = &call->command;
    Entry__Job *job = message_new(arena, &entry__job__descriptor);
    job->version = LAUNCHER_VERSION;
    job->program = field_of_text(command->program);
    job->directory = field_of_text(call->cwd);
    job->terminal = call->terminal.present;
    job->columns = call->terminal.columns;
    EACH (argument, &command->argv)
        MESSAGE_ADD(arena, job, arguments, field_of_text(*argument));
    struct strings variables = variables_select(arena, &command->env, VARIABLES_KNOWN);
    EACH (variable, &variables)
        if (!is_secret(arena, *variable))
            MESSAGE_ADD(arena, job, variables, field_of_text(*variable));
    launcher_add_twins(job, inputs->files);
    return job;
}

static void add_roots(const struct roots *roots, Entry__Replay *replay)
{
    replay->spelling = field_of_text(roots->pwd);
    replay->root = field_of_text(roots->project);
    replay->root_known = roots->project_known;
    replay->build = field_of_text(roots->build);
    replay->build_known = roots->build_known;
    EACH (root, &roots->all) {
        Entry__Replay__Root *message = message_new(roots->arena, &entry__replay__root__descriptor);
        message->path = field_of_text(root->path);
        message->mark = (uint32_t)root->mark;
        message->relative = field_of_text(root->relative);
        MESSAGE_ADD(roots->arena, replay, roots, message);
    }
}

/* An input root cannot say that a link has an absolute target. */
static void add_repairs(const struct plan *plan, const struct input_root *root,
                        Entry__Replay *replay)
{
    struct arena *arena = plan->arena;
    EACH (link, &root->absolute_links) {
        Entry__Replay__Link *message = message_new(arena, &entry__replay__link__descriptor);
        message->path = field_of_text(link->path);
        message->target = field_of_text(link->target);
        MESSAGE_ADD(arena, replay, links, message);
    }
}

static struct bytes replay_of(const struct input_root *root, const struct inputs *inputs,
                              const struct entry_log *entries)
{
    const struct plan *plan = root->plan;
    Entry__Replay replay = ENTRY__REPLAY__INIT;
    replay.version = LAUNCHER_VERSION;
    replay.job = job_of(plan, inputs);
    replay.relative_paths = plan->call->settings.paths == PATHS_RELATIVE;
    replay.checks_contents = plan->call->settings.check == CHECK_CONTENTS;
    replay.relax = plan->call->settings.relax;
    add_roots(&plan->roots, &replay);
    add_repairs(plan, root, &replay);
    EACH (put, &entries->puts)
        if ((*put)->entry->kind == LOCAL__KIND__KIND_POINTER)
            MESSAGE_ADD(plan->arena, &replay, pointers, *put);
    return message_bytes(plan->arena, &replay.base);
}

static bool flush(struct daemon *daemon, Local__Blobs *batch, struct error *err)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_STORE_ALL;
    request.store_all = batch;
    bool stored = !batch->n_blobs || daemon_ask(daemon, &request, -1, NULL, err);
    local__blobs__init(batch);
    return stored;
}

static bool stage(struct daemon *daemon, const struct input_root *root,
                  const struct uploads *missing, Local__Publish *publish, struct error *err)
{
    const struct plan *plan = root->plan;
    uint64_t total = 0, batched = 0, limit = plan->call->settings.max_size;
    EACH (upload, missing)
        total += upload->stored ? 0 : upload->digest.size;
    if (limit && total > limit / SHARE_OF_STORE)
        return FAIL(err, ERR_LIMIT, "its inputs would crowd its writer's store");

    Local__Blobs batch = LOCAL__BLOBS__INIT;
    AUTO(progress) progress = {0};
    if (total)
        progress_start(&progress, daemon->call, missing);
    EACH (upload, missing) {
        progress_next(&progress, upload);
        Local__Blob *blob = local_blob_of(plan->arena, &upload->digest);
        MESSAGE_ADD(plan->arena, publish, blobs, hinted_blob(plan->arena, root, upload));
        if (!upload->stored &&
            !(upload->path ? daemon_store_file(daemon, upload->path, &blob, err)
                           : daemon_store_bytes(daemon, upload->data, &blob, err)))
            return false;
        if (!blob->inlined)
            continue;
        MESSAGE_ADD(plan->arena, &batch, blobs, blob);
        if ((batched += blob->size) > BATCH_SIZE && !flush(daemon, &batch, err))
            return false;
        batched *= batch.n_blobs > 0;
    }
    return flush(daemon, &batch, err);
}

bool audit_inputs_take(struct planner *planner, const struct inputs *inputs,
                       const struct step_results *results, const struct entry_log *entries,
                       Cubby__Origin *origin, Local__Publish *publish, struct error *err)
{
    const char *why = obstacle(planner, inputs, results);
    if (why)
        return FAIL(err, ERR_UNSUPPORTED, "%s", why);
    /* A `cubby` that is not linked statically needs its libraries there. */
    const struct tool *launcher = NULL;
    if (!remote_load_launcher(planner, &launcher, err))
        return false;
    AUTO(input_root) root = input_root_new(&planner->plan, launcher);
    if (!fill_root(planner->observer, &root, err))
        return false;

    struct uploads all = {0}, missing = {0};
    struct digest tree = input_root_seal(&root, &all);
    struct upload replay = upload_of(replay_of(&root, inputs, entries));
    replay.tree_path = "replay";
    PUSH(planner->arena, &all, replay);
    if (!action_find_missing(planner->daemon, &root, &all, &missing, err) ||
        !stage(planner->daemon, &root, &missing, publish, err))
        return false;
    origin->image = file_message(planner->arena, "image", &tree);
    origin->replay = file_message(planner->arena, "replay", &replay.digest);
    return true;
}
