#include "client/share/image.h"

#include "client/keys/environment.h"
#include "client/keys/tool.h"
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

static const char *obstacle(struct build *build)
{
    if (!build->daemon.wants_replays)
        return "the server did not ask for it";
    if (!build->call->settings.ship_sources)
        return "its writer has ship_sources off";
    if (build->unobserved)
        return "a script takes part, and may read any variable";
    if (build->plan_again || build->preprocess_again || build->timed || build->planning->hardware ||
        needs_have(&build->needs, NEED_MACHINE))
        return "it depends on the clock or on its writer's hardware";
    struct strings variables =
        environment_select(build->arena, &build->call->command.env, VARIABLES_KNOWN);
    EACH (step, &build->plan.steps) {
        if ((*step)->native || ((*step)->binds & BIND_TIMES))
            return "it depends on its writer's processor, or on the times of files";
        EACH (variable, &variables)
            if ((*step)->opaque && is_secret(build->arena, *variable))
                return "its key has a variable that may be a secret";
    }
    if (build->unstorable)
        return build->unstorable;
    return trace_changed(build->inputs, NULL) ? "an input changed during the compile" : NULL;
}

static bool fill_root(struct build *build, struct input_root *root, struct error *err)
{
    const struct plan *plan = &build->plan;
    for (const char *const *folder = LIST("/" LAUNCHER_FOLDER, "/proc", "/dev"); *folder; folder++)
        input_root_put_folder(root, *folder);
    bool ok = input_root_mirror(root, build->call->pwd, false, err) &&
              (!plan->output ||
               input_root_mirror(root, path_dir(build->arena, plan->output), false, err)) &&
              (!plan->depfile ||
               input_root_mirror(root, path_dir(build->arena, plan->depfile), false, err));
    EACH (trace, &build->traces)
        EACH (item, &(*trace)->accesses) {
            const struct access *access = *item;
            /* The server brings its own `cubby`. */
            if (!ok || !access_is_input(access) ||
                (build->launcher && text_equal(access->path, build->launcher->path)))
                continue;
            ok = input_root_mirror(root, access->path, access_reads_file(access), err);
            if (access->how & ACCESS_LIST)
                input_root_mirror_names(root, access->path);
        }
    return ok;
}

static Entry__Job *job_of(const struct build *build)
{
    struct arena *arena = build->arena;
    const struct call *call = build->call;
    const struct command *command = &call->command;
    Entry__Job *job = message_new(arena, &entry__job__descriptor);
    job->version = LAUNCHER_VERSION;
    job->program = field_of_text(command->program);
    job->directory = field_of_text(call->cwd);
    job->terminal = call->terminal.present;
    job->columns = call->terminal.columns;
    EACH (argument, &command->argv)
        MESSAGE_ADD(arena, job, arguments, field_of_text(*argument));
    struct strings variables = environment_select(arena, &command->env, VARIABLES_KNOWN);
    EACH (variable, &variables)
        if (!is_secret(arena, *variable))
            MESSAGE_ADD(arena, job, variables, field_of_text(*variable));
    launcher_add_twins(job, build->inputs);
    return job;
}

static void add_places(const struct places *places, Entry__Replay *replay)
{
    replay->spelling = field_of_text(places->pwd);
    replay->root = field_of_text(places->root);
    replay->root_known = places->root_known;
    replay->build = field_of_text(places->build);
    replay->build_known = places->build_known;
    EACH (anchor, &places->anchors) {
        Entry__Replay__Anchor *message =
            message_new(places->arena, &entry__replay__anchor__descriptor);
        message->path = field_of_text(anchor->path);
        message->mark = (uint32_t)anchor->mark;
        message->relative = field_of_text(anchor->relative);
        MESSAGE_ADD(places->arena, replay, anchors, message);
    }
}

/* An input root cannot say that a link has an absolute target. */
static void add_repairs(struct build *build, const struct input_root *root, Entry__Replay *replay)
{
    struct arena *arena = build->arena;
    EACH (link, &root->absolute_links) {
        Entry__Replay__Link *message = message_new(arena, &entry__replay__link__descriptor);
        message->path = field_of_text(link->path);
        message->target = field_of_text(link->target);
        MESSAGE_ADD(arena, replay, links, message);
    }
}

static struct bytes replay_of(struct build *build, const struct input_root *root)
{
    Entry__Replay replay = ENTRY__REPLAY__INIT;
    replay.version = LAUNCHER_VERSION;
    replay.job = job_of(build);
    replay.relative_paths = build->call->settings.paths == PATHS_RELATIVE;
    replay.checks_contents = build->call->settings.check == CHECK_CONTENTS;
    add_places(&build->places, &replay);
    add_repairs(build, root, &replay);
    EACH (put, &build->entries)
        if ((*put)->entry->kind == LOCAL__KIND__KIND_POINTER)
            MESSAGE_ADD(build->arena, &replay, pointers, *put);
    return message_bytes(build->arena, &replay.base);
}

static bool store(struct daemon *daemon, const struct upload *upload, Local__Blob **blob,
                  struct error *err)
{
    if (!upload->path)
        return daemon_store_bytes(daemon, upload->data, blob, err);
    AUTO_CLOSE int fd = open(upload->path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? daemon_store(daemon, fd, blob, err)
                   : FAIL_ERRNO(err, "cannot open %s", upload->path);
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

static bool stage(struct build *build, const struct input_root *root, const struct uploads *missing,
                  Local__Publish *publish, struct error *err)
{
    uint64_t total = 0, batched = 0, limit = build->call->settings.max_size;
    EACH (upload, missing)
        total += upload->stored ? 0 : upload->digest.size;
    if (limit && total > limit / SHARE_OF_STORE)
        return FAIL(err, ERR_LIMIT, "its inputs would crowd its writer's store");

    Local__Blobs batch = LOCAL__BLOBS__INIT;
    AUTO(progress) progress = {0};
    if (total)
        progress_start(&progress, build->call, missing);
    EACH (upload, missing) {
        progress_next(&progress, upload);
        Local__Blob *blob = local_blob_of(build->arena, &upload->digest);
        MESSAGE_ADD(build->arena, publish, blobs, hinted_blob(build->arena, root, upload));
        if (!upload->stored && !store(&build->daemon, upload, &blob, err))
            return false;
        if (!blob->inlined)
            continue;
        MESSAGE_ADD(build->arena, &batch, blobs, blob);
        if ((batched += blob->size) > BATCH_SIZE && !flush(&build->daemon, &batch, err))
            return false;
        batched *= batch.n_blobs > 0;
    }
    return flush(&build->daemon, &batch, err);
}

bool image_take(struct build *build, Cubby__Origin *origin, Local__Publish *publish,
                struct error *err)
{
    const char *why = obstacle(build);
    if (why)
        return FAIL(err, ERR_UNSUPPORTED, "%s", why);
    /* A `cubby` that is not linked statically needs its libraries there. */
    if (!remote_load_launcher(build, err))
        return false;
    AUTO(input_root) root = {0};
    remote_start_root(build, &root);
    if (!fill_root(build, &root, err))
        return false;

    struct uploads all = {0}, missing = {0};
    struct digest image = input_root_seal(&root, &all);
    struct upload replay = upload_of(replay_of(build, &root));
    replay.place = "replay";
    PUSH(build->arena, &all, replay);
    if (!action_find_missing(&build->daemon, &root, &all, &missing, err) ||
        !stage(build, &root, &missing, publish, err))
        return false;
    origin->image = file_message(build->arena, "image", &image);
    origin->replay = file_message(build->arena, "replay", &replay.digest);
    return true;
}
