#include "client/remote/launcher.h"

#include "client/drivers/repeatable.h"
#include "client/observe/twins.h"
#include "common/file.h"
#include "common/text.h"
#include "common/userns.h"
#include "proto/wire/launch.h"

#include <entry.pb-c.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

bool launcher_enter_root(struct arena *arena, struct error *err)
{
    if (text_equal(file_real_path(arena, "."), "/"))
        return true;
    bool entered = (unshare(CLONE_NEWNS) == 0 || userns_enter(CLONE_NEWNS)) &&
                   mount("none", "/", "", MS_REC | MS_PRIVATE, NULL) == 0 &&
                   mount("/proc", "proc", "", MS_REC | MS_BIND, NULL) == 0 &&
                   mount("/dev", "dev", "", MS_REC | MS_BIND, NULL) == 0 && chroot(".") == 0;
    return entered || FAIL(err, ERR_DENIED,
                           "this engine does not let an action make its input root the root "
                           "folder: %m; its runners must allow user namespaces");
}

static struct strings texts_of(struct arena *arena, const ProtobufCBinaryData *fields, size_t count)
{
    struct strings list = {0};
    for (size_t i = 0; i < count; i++)
        strings_push(arena, &list, arena_copy(arena, fields[i].data, fields[i].len));
    return list;
}

struct command launcher_command(struct arena *arena, const Entry__Job *job)
{
    return (struct command){arena_copy(arena, job->program.data, job->program.len),
                            texts_of(arena, job->arguments, job->n_arguments),
                            texts_of(arena, job->variables, job->n_variables)};
}

void launcher_add_twins(Entry__Job *job, const struct trace *trace)
{
    struct arena *arena = trace->snapshot->arena;
    struct twins twins = twins_find(trace);
    EACH (twin, &twins) {
        Entry__Job__Twin *message = message_new(arena, &entry__job__twin__descriptor);
        message->path = field_of_text(twin->seen->path);
        message->same_file = twin->same_file;
        message->same_time = twin->same_time;
        MESSAGE_ADD(arena, job, twins, message);
    }
}

static const char *twin_path(struct arena *arena, const Entry__Job__Twin *twin)
{
    return file_real_path(arena, arena_copy(arena, twin->path.data, twin->path.len));
}

static bool make_own_copy(const char *path, uint32_t same_time, struct error *err)
{
    enum {
        SOME_TIME = 1000000000,
        SECONDS_APART = 10
    };
    AUTO(buf) contents = {0};
    struct timespec moment = {SOME_TIME + (time_t)same_time * SECONDS_APART, 0};
    return file_read(path, &contents, err) &&
           file_write(path, buf_bytes(&contents), seen_now(path).type == FILE_PROGRAM ? 0777 : 0666,
                      err) &&
           (utimensat(AT_FDCWD, path, (struct timespec[]){moment, moment}, 0) == 0 ||
            FAIL_ERRNO(err, "cannot set the time of %s", path));
}

bool launcher_restore_twins(struct arena *arena, const Entry__Job *job, struct error *err)
{
    for (size_t i = 0; i < job->n_twins; i++) {
        const Entry__Job__Twin *twin = job->twins[i];
        const char *path = twin_path(arena, twin),
                   *first =
                       twin->same_file < i ? twin_path(arena, job->twins[twin->same_file]) : NULL;
        if (!path || text_equal(path, first))
            continue;
        if (first ? unlink(path) != 0 || link(first, path) != 0
                  : !make_own_copy(path, twin->same_time, err))
            return FAIL_ERRNO(err, "cannot set %s apart from the files that equal it", path);
    }
    return true;
}

/* Temporary files are left out, so that two runs of one action give the same result. */
static bool add_access(struct arena *arena, const struct access *access,
                       const struct strings *unwanted, Entry__JobResult *job_result,
                       uint32_t *slots, struct error *err)
{
    struct seen now = access->how & ACCESS_CHANGE ? seen_now(access->path) : (struct seen){0};
    bool left = now.type != FILE_ABSENT && !strings_have(unwanted, access->path);
    if (!left && !access_is_input(access))
        return true;
    Entry__JobResult__Access *message = message_new(arena, &entry__job_result__access__descriptor);
    message->path = field_of_text(access->path);
    message->how = access->how;
    MESSAGE_ADD(arena, job_result, accesses, message);
    if (!left)
        return true;
    if (!seen_is_file(&now) || *slots == LAUNCHER_SLOTS)
        return FAIL(err, ERR_UNSUPPORTED, "%s cannot be sent back", access->path);
    message->executable = now.type == FILE_PROGRAM;
    message->slot = ++*slots;
    return rename(access->path,
                  arena_printf(arena, "/" LAUNCHER_OUTPUTS "/%u", message->slot - 1)) == 0 ||
           FAIL_ERRNO(err, "cannot move %s", access->path);
}

/* `unfit` tells whether any other step would fail here too. */
static bool launch(struct arena *arena, const char *job_path, bool *unfit, struct error *err)
{
    AUTO(buf) packed = {0};
    const Entry__Job *job =
        file_read(job_path, &packed, err)
            ? message_unpack(arena, &entry__job__descriptor, buf_bytes(&packed), err)
            : NULL;
    if (!job || (*unfit = !launcher_enter_root(arena, err)))
        return false;
    if (job->version != LAUNCHER_VERSION || !job->n_arguments || !job->n_variables)
        return FAIL(err, ERR_INVALID, "the job is incomplete or of another version");
    if (chdir(arena_copy(arena, job->directory.data, job->directory.len)) != 0)
        return FAIL_ERRNO(err, "cannot enter the step's directory");
    if (!launcher_restore_twins(arena, job, err))
        return false;

    struct command command = launcher_command(arena, job);
    struct cancel never = {0};
    struct runner runner = {arena, &never, {job->terminal, job->columns}, OBSERVE_SECCOMP};
    AUTO(snapshot) snapshot = {.arena = arena};
    AUTO(trace) trace = {.snapshot = &snapshot, .scratch = SCRATCH_ALIAS};
    struct watch watch = {.trace = &trace, .lstat_resolves = job->lstat_resolves};
    struct run run;
    AUTO(fixed_addresses) addresses = fixed_addresses_begin(job->fixed_addresses);
    if (!run_command(&runner, &command, &watch, &run, err))
        return false;
    if ((*unfit = runner.method == OBSERVE_NONE))
        return FAIL(err, ERR_DENIED, "%s", trace.doubt);

    Entry__JobResult job_result = ENTRY__JOB_RESULT__INIT;
    job_result.version = LAUNCHER_VERSION;
    job_result.fixed_addresses = addresses.on;
    job_result.status = run.status;
    job_result.out = field_of(run.out);
    job_result.err = field_of(run.err);
    job_result.doubt = field_of_text(trace.doubt);
    struct strings unwanted = texts_of(arena, job->unwanted, job->n_unwanted);
    uint32_t slots = 0;
    if (!dir_make("/" LAUNCHER_OUTPUTS, 0777, err))
        return false;
    EACH (access, &trace.accesses)
        if (!add_access(arena, *access, &unwanted, &job_result, &slots, err))
            return false;
    return file_write("/" LAUNCHER_RESULT, message_bytes(arena, &job_result.base), 0666, err) &&
           (!run.status || FAIL(err, ERR_FAILED, "the tool failed"));
}

int launcher_main(const char *job_path)
{
    AUTO(arena) arena = {0};
    struct error err = {0};
    bool unfit = false;
    if (launch(&arena, job_path, &unfit, &err))
        return 0;
    fprintf(stderr, "%s\n", err.message);
    return unfit ? LAUNCHER_UNFIT : 1;
}
