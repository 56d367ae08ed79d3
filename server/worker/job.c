#include "server/worker/job.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/rpc/status.h"
#include "proto/wire/launch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MISSING_LISTED = 10000
};

struct job *job_new(struct namespace *ns, const struct digest *action)
{
    struct job *job = xcalloc(1, sizeof *job);
    job->ns = ns;
    job->digest = *action;
    job->queued_ns = clock_wall_ns();
    return job;
}

void job_free(struct job *job)
{
    if (job)
        arena_release(&job->arena);
    free(job);
}

bool job_is_cancelled(void *job)
{
    return ((struct job *)job)->cancelled;
}

static bool inputs_missing(struct job *job, struct error *err)
{
    digests_unique(&job->missing);
    return FAIL(err, ERR_NOT_FOUND, "%zu of the action's inputs are missing, such as %s",
                job->missing.count, digest_text(&job->arena, job->missing.items));
}

bool job_fetch(struct job *job, const struct digests *blobs, struct error *err)
{
    return namespace_fetch(job->ns, blobs, &job->arena, &job->missing, err) &&
           (!job->missing.count || inputs_missing(job, err));
}

bool job_lost(struct job *job, const struct digest *digest, struct error *err)
{
    if (err->code != ERR_NOT_FOUND && err->code != ERR_CORRUPT)
        return false;
    PUSH(&job->arena, &job->missing, *digest);
    return inputs_missing(job, err);
}

Reapi__ExecuteResponse *job_failure(struct job *job, const struct error *cause)
{
    struct arena *arena = &job->arena;
    Reapi__ExecuteResponse *response = message_new(arena, &reapi__execute_response__descriptor);
    response->status = rpc_status_new(
        arena, job->missing.count ? RPC_FAILED_PRECONDITION : rpc_code_of(cause), cause->message);
    Google__PreconditionFailure failure = GOOGLE__PRECONDITION_FAILURE__INIT;
    for (size_t i = 0; i < job->missing.count && i < MAX_MISSING_LISTED; i++) {
        Google__PreconditionFailure__Violation *violation =
            message_new(arena, &google__precondition_failure__violation__descriptor);
        violation->type = "MISSING";
        violation->subject =
            arena_printf(arena, "blobs/%s", digest_text(arena, &job->missing.items[i]));
        MESSAGE_ADD(arena, &failure, violations, violation);
    }
    if (failure.n_violations)
        MESSAGE_ADD(arena, response->status, details,
                    rpc_any_new(arena, "google.rpc.PreconditionFailure", &failure.base));
    return response;
}

const char *job_path_in_root(struct arena *arena, const char *dir, const char *path)
{
    if (*path == '/')
        return NULL;
    AUTO(arena) scratch = {0};
    struct strings names = strings_split(&scratch, arena_printf(&scratch, "%s/%s", dir, path), '/');
    struct strings kept = {0};
    EACH (name, &names) {
        if (!text_matches(*name, LIST("", ".", "..")))
            strings_push(&scratch, &kept, *name);
        else if (text_equal(*name, "..") && !kept.count--)
            return NULL;
    }
    return strings_join(arena, &kept, "/");
}

static const void *load_message(struct job *job, const struct digest *digest,
                                const ProtobufCMessageDescriptor *type, struct error *err)
{
    struct digests one = digests_one(digest);
    if (!job_fetch(job, &one, err))
        return NULL;
    const void *message = namespace_read_message(job->ns, digest, type, &job->arena, err);
    if (!message)
        job_lost(job, digest, err);
    return message;
}

static const char *text_of(struct job *job, ProtobufCBinaryData field, const char *what,
                           struct error *err)
{
    const char *text = field_text(&job->arena, field);
    if (!text)
        error_set(err, ERR_INVALID, "%s holds a NUL byte", what);
    return text;
}

static bool read_invocation(struct job *job, struct error *err)
{
    const Reapi__Command *command = job->command;
    struct arena *arena = &job->arena;
    if (!command->n_arguments || !command->arguments[0].len)
        return FAIL(err, ERR_INVALID, "the command names no program");
    for (size_t i = 0; i < command->n_arguments; i++) {
        const char *argument = text_of(job, command->arguments[i], "an argument", err);
        if (!argument)
            return false;
        strings_push(arena, &job->arguments, argument);
    }
    for (size_t i = 0; i < command->n_environment_variables; i++) {
        const char *name = text_of(job, command->environment_variables[i]->name, "a variable", err);
        const char *value =
            text_of(job, command->environment_variables[i]->value, "a variable", err);
        if (!name || !value)
            return false;
        if (!*name || strchr(name, '='))
            return FAIL(err, ERR_INVALID, "'%s' cannot be the name of a variable", name);
        strings_push(arena, &job->environment, arena_printf(arena, "%s=%s", name, value));
    }
    job->is_rootfs = strings_have(&job->environment, INPUT_ROOT_VARIABLE "=/");
    const char *dir = text_of(job, command->working_directory, "the working directory", err);
    return dir && ((job->working_dir = job_path_in_root(arena, "", dir)) ||
                   FAIL(err, ERR_INVALID, "the working directory '%s' leaves the input root", dir));
}

static bool add_outputs(struct job *job, const ProtobufCBinaryData *paths, size_t count,
                        bool old_directory, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct job_output output = {text_of(job, paths[i], "an output's path", err), NULL,
                                    old_directory};
        if (!output.path)
            return false;
        if (!(output.in_root = job_path_in_root(&job->arena, job->working_dir, output.path)))
            return FAIL(err, ERR_INVALID, "the output '%s' leaves the input root", output.path);
        PUSH(&job->arena, &job->outputs, output);
    }
    return true;
}

static bool read_outputs(struct job *job, struct error *err)
{
    const Reapi__Command *command = job->command;
    if (command->n_output_paths)
        return add_outputs(job, command->output_paths, command->n_output_paths, false, err);
    return add_outputs(job, command->output_files, command->n_output_files, false, err) &&
           add_outputs(job, command->output_directories, command->n_output_directories, true, err);
}

static bool read_timeout(struct job *job, uint64_t max_ms, struct error *err)
{
    const Reapi__Time *asked = job->action->timeout;
    job->timeout_ms = (int64_t)max_ms;
    if (!asked || (!asked->seconds && !asked->nanos))
        return true;
    if (asked->seconds < 0 || asked->nanos < 0 || (uint64_t)asked->seconds > max_ms / 1000)
        return FAIL(err, ERR_INVALID,
                    "the action's timeout must be between 0 and %" PRIu64 " s (action_timeout)",
                    max_ms / 1000);
    job->timeout_ms = asked->seconds * 1000 + asked->nanos / NS_PER_MS;
    if (job->timeout_ms > (int64_t)max_ms)
        job->timeout_ms = (int64_t)max_ms;
    return true;
}

bool job_load(struct job *job, uint64_t max_timeout_ms, struct error *err)
{
    struct digest command;
    if (!(job->action = load_message(job, &job->digest, &reapi__action__descriptor, err)) ||
        !reapi_digest_read(job->action->command_digest, &command, err) ||
        !reapi_digest_read(job->action->input_root_digest, &job->input_root, err) ||
        !(job->command = load_message(job, &command, &reapi__command__descriptor, err)))
        return false;
    job->platform = job->action->platform ? job->action->platform : job->command->platform;
    return read_invocation(job, err) && read_outputs(job, err) &&
           read_timeout(job, max_timeout_ms, err);
}
