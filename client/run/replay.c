#include "client/run/replay.h"

#include "client/remote/launcher.h"
#include "client/run/compile.h"
#include "client/run/replay_store.h"
#include "common/file.h"
#include "proto/wire/launch.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_PARENT "/" LAUNCHER_FOLDER "/replay"

static const char *text_of(struct arena *arena, ProtobufCBinaryData field)
{
    return arena_copy(arena, field.data, field.len);
}

static bool repair_inputs(struct arena *arena, const Entry__Replay *replay, struct error *err)
{
    for (size_t i = 0; i < replay->n_links; i++) {
        const char *path = text_of(arena, replay->links[i]->path);
        if (!file_link_target(arena, path) || unlink(path) != 0 ||
            symlink(text_of(arena, replay->links[i]->target), path) != 0)
            return FAIL_ERRNO(err, "cannot restore the link %s", path);
    }
    if (chdir(text_of(arena, replay->job->directory)) != 0)
        return FAIL_ERRNO(err, "cannot enter the compile's directory");
    return launcher_restore_twins(arena, replay->job, err) && dir_make(SCRATCH_PARENT, 0700, err) &&
           dir_make("/" REPLAY_FILES, 0777, err);
}

static struct roots roots_of(struct arena *arena, const Entry__Replay *replay)
{
    struct roots roots = {.arena = arena,
                          .pwd = text_of(arena, replay->spelling),
                          .project = text_of(arena, replay->root),
                          .build = text_of(arena, replay->build),
                          .project_known = replay->root_known,
                          .build_known = replay->build_known};
    for (size_t i = 0; i < replay->n_roots; i++) {
        const Entry__Replay__Root *root = replay->roots[i];
        if (root->path.len > 1)
            PUSH(arena, &roots.all,
                 (struct root){text_of(arena, root->path), (char)root->mark,
                               root->relative.len ? text_of(arena, root->relative) : NULL});
    }
    return roots;
}

static struct call call_of(struct arena *arena, const Entry__Replay *replay)
{
    const Entry__Job *job = replay->job;
    struct call call = {
        .arena = arena,
        .settings = {.dir = SCRATCH_PARENT,
                     .jobs = 1,
                     .relax = replay->relax,
                     .check = replay->checks_contents ? CHECK_CONTENTS : CHECK_STAMPS,
                     .paths = replay->relative_paths ? PATHS_RELATIVE : PATHS_EXACT},
        .command = launcher_command(arena, job),
        .cwd = text_of(arena, job->directory),
        .pwd = text_of(arena, replay->spelling),
        .terminal = {job->terminal, job->columns}};
    call.command.env = env_with(arena, &call.command.env, "TMPDIR", SCRATCH_PARENT);
    call.command.env = env_with(arena, &call.command.env, "PWD", call.pwd);
    return call;
}

static const Entry__Guidance *read_guidance(struct arena *arena, struct error *err)
{
    AUTO(buf) packed = {0};
    return file_read("/" REPLAY_GUIDANCE, &packed, err)
               ? message_unpack(arena, &entry__guidance__descriptor, buf_bytes(&packed), err)
               : NULL;
}

static bool run(struct arena *arena, const char *path, struct error *err)
{
    AUTO(buf) packed = {0};
    const Entry__Replay *replay =
        file_read(path, &packed, err)
            ? message_unpack(arena, &entry__replay__descriptor, buf_bytes(&packed), err)
            : NULL;
    if (!replay || !launcher_enter_root(arena, err))
        return false;
    if (replay->version != LAUNCHER_VERSION || !replay->job || !replay->job->n_arguments)
        return FAIL(err, ERR_INVALID, "the replay is incomplete or of another version");
    const Entry__Guidance *guidance = read_guidance(arena, err);
    if (!guidance || !repair_inputs(arena, replay, err))
        return false;

    struct replay_store store = {
        .arena = arena, .replay = replay, .guidance = guidance, .replayed = ENTRY__REPLAYED__INIT};
    struct roots roots = roots_of(arena, replay);
    struct call call = call_of(arena, replay);
    cancel_start(&call.cancel);
    AUTO(daemon) daemon = {.call = &call, .substitute = replay_store_answer, .context = &store};
    AUTO(observer) observer;
    AUTO(planner) planner;
    observer_start(&observer, &call);
    planner_start(&planner, &observer, &daemon);

    struct compilation done;
    if (!compile(&planner, &(struct replay_options){&roots, guidance->random_layout}, &done, err))
        return false;
    if (done.inputs.unstorable)
        return FAIL(err, ERR_FAILED, "%s", done.inputs.unstorable);
    store.replayed.version = LAUNCHER_VERSION;
    return file_write("/" LAUNCHER_RESULT, message_bytes(arena, &store.replayed.base), 0666, err);
}

int replay_main(const char *path)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    if (run(&arena, path, &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
