#include "client/share/replay.h"

#include "client/compile.h"
#include "client/remote/launcher.h"
#include "client/share/stand_in.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCRATCH_PARENT "/" LAUNCHER_FOLDER "/replay"

static const char *text_of(struct arena *arena, ProtobufCBinaryData field)
{
    return arena_copy(arena, field.data, field.len);
}

static bool repair_image(struct arena *arena, const Entry__Replay *replay, struct error *err)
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

static struct places places_of(struct arena *arena, const Entry__Replay *replay)
{
    struct places places = {.arena = arena,
                            .pwd = text_of(arena, replay->spelling),
                            .root = text_of(arena, replay->root),
                            .build = text_of(arena, replay->build),
                            .root_known = replay->root_known,
                            .build_known = replay->build_known};
    for (size_t i = 0; i < replay->n_anchors; i++) {
        const Entry__Replay__Anchor *anchor = replay->anchors[i];
        if (anchor->path.len > 1)
            PUSH(arena, &places.anchors,
                 (struct anchor){text_of(arena, anchor->path), (char)anchor->mark,
                                 anchor->relative.len ? text_of(arena, anchor->relative) : NULL});
    }
    return places;
}

static struct call call_of(struct arena *arena, const Entry__Replay *replay)
{
    const Entry__Job *job = replay->job;
    struct call call = {
        .arena = arena,
        .settings = {.dir = SCRATCH_PARENT,
                     .jobs = 1,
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
    if (!guidance || !repair_image(arena, replay, err))
        return false;

    struct stand_in stand_in = {
        .arena = arena, .replay = replay, .guidance = guidance, .replayed = ENTRY__REPLAYED__INIT};
    struct places places = places_of(arena, replay);
    struct call call = call_of(arena, replay);
    struct whole whole = {0};
    struct verdict verdict = {.whole = &whole};
    AUTO(build) build = {0};
    cancel_start(&call.cancel);
    build_start(&build, &call);
    build.daemon.stand_in = stand_in_answer;
    build.daemon.context = &stand_in;
    build.known_places = &places;
    build.random_layout = guidance->random_layout;
    if (!compile(&build, &whole, &verdict, err))
        return false;
    if (build.unstorable)
        return FAIL(err, ERR_FAILED, "%s", build.unstorable);
    stand_in.replayed.version = LAUNCHER_VERSION;
    return file_write("/" LAUNCHER_REPORT, message_bytes(arena, &stand_in.replayed.base), 0666,
                      err);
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
