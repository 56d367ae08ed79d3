#include "server/audit/rebuild.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/entry/entry_form.h"
#include "proto/wire/launch.h"
#include "proto/wire/release.h"
#include "server/diff/results.h"
#include "server/trust/provenance.h"

#include <entry.pb-c.h>
#include <string.h>

#define COMPLETED REAPI__EXECUTE_OPERATION_METADATA__STAGE__COMPLETED

enum {
    POLL_MS = 100,
    SHOWN_ERROR_SIZE = 300
};

struct rebuild_context {
    struct auditor *auditor;
    struct trust *trust;
    struct arena *arena;
    const struct guidance *guidance;
};

static bool explain_exit(const struct rebuild_context *context, const Reapi__ActionResult *result,
                         struct error *err)
{
    struct digest digest;
    AUTO(store_reader) reader = {0};
    char *text = arena_alloc(context->arena, SHOWN_ERROR_SIZE + 1);
    size_t size = 0;
    if (!reapi_digest_read(result->stderr_digest, &digest, NULL) ||
        !store_reader_start(&reader, context->trust->ns->store, &digest, ENCODING_PLAIN, NULL) ||
        !store_reader_read(&reader, text, SHOWN_ERROR_SIZE, &size, NULL))
        *text = '\0';
    return FAIL(err, ERR_FAILED, "the rebuild ended with %d: %.*s", result->exit_code,
                (int)strcspn(text, "\n"), text);
}

static Reapi__ActionResult *run_action(const struct rebuild_context *context,
                                       const struct digest *action, struct error *err)
{
    struct job *job = job_new(context->trust->ns, action);
    job->trust = context->trust;
    job->caller = "audit";
    job->peer = "";
    job->skip_cache = job->for_audit = true;
    if (!job_load(job, context->trust->set->settings->action_timeout, err)) {
        job_free(job);
        return NULL;
    }
    struct operation *operation = scheduler_submit(context->auditor->executor->scheduler, job, err);
    if (!operation)
        return NULL;
    struct progress progress = {0};
    while (progress.stage != COMPLETED && !context->auditor->stopping)
        progress = operation_progress(operation, progress.stage, POLL_MS);
    const Reapi__ExecuteResponse *response = NULL;
    if (progress.stage == COMPLETED)
        response = message_unpack(context->arena, &reapi__execute_response__descriptor,
                                  progress.response, err);
    else
        error_set(err, ERR_CANCELLED, "the server is stopping");
    operation_leave(operation);
    return response && remote_response_check(response, err) &&
                   (!response->result->exit_code || explain_exit(context, response->result, err))
               ? response->result
               : NULL;
}

static bool add_blob(const struct rebuild_context *context, struct bytes data,
                     struct digest *digest, struct error *err)
{
    *digest = digest_of(data);
    struct digests one = digests_one(digest);
    return store_add(context->trust->ns->store, digest, ENCODING_PLAIN, data, err) &&
           namespace_write_through(context->trust->ns, &one, err);
}

static bool add_message(const struct rebuild_context *context, const ProtobufCMessage *message,
                        Reapi__Digest **name, struct error *err)
{
    struct digest digest;
    return add_blob(context, message_bytes(context->arena, message), &digest, err) &&
           (*name = reapi_digest_of(context->arena, &digest));
}

static void add_file(struct arena *arena, Reapi__Directory *folder, const char *path,
                     const struct digest *digest)
{
    Reapi__FileNode *file = message_new(arena, &reapi__file_node__descriptor);
    file->name = field_of_text(strrchr(path, '/') + 1);
    file->digest = reapi_digest_of(arena, digest);
    file->is_executable = text_equal(path, LAUNCHER_PROGRAM);
    MESSAGE_ADD(arena, folder, files, file);
}

static bool give(const struct rebuild_context *context, const struct given *given,
                 struct arena *arena, Entry__Guidance *guidance, struct error *err)
{
    Local__Put *put = message_new(arena, &local__put__descriptor);
    put->key = field_of((struct bytes){(const char *)given->key, HASH_SIZE});
    put->entry = message_new(arena, &local__entry__descriptor);
    put->entry->kind = LOCAL__KIND__KIND_RESULT;
    for (size_t i = 0; i < given->write->n_outputs; i++) {
        struct digest digest;
        struct bytes data;
        if (!file_digest(given->write->outputs[i], &digest, err) ||
            !store_read(context->trust->ns->store, &digest, ENCODING_PLAIN, arena, &data, err))
            return false;
        if (!i) {
            put->entry->body = field_of(data);
            continue;
        }
        Local__File *file = message_new(arena, &local__file__descriptor);
        file->blob = local_blob_of(arena, &digest);
        file->blob->inlined = true;
        file->blob->data = field_of(data);
        MESSAGE_ADD(arena, put->entry, files, file);
    }
    MESSAGE_ADD(arena, guidance, given, put);
    return true;
}

static bool add_guidance(const struct rebuild_context *context, struct digest *digest,
                         struct error *err)
{
    AUTO(arena) arena = {0};
    Entry__Guidance guidance = ENTRY__GUIDANCE__INIT;
    guidance.random_layout = context->guidance->random_layout;
    EACH (given, &context->guidance->given)
        if (!give(context, given, &arena, &guidance, err))
            return false;
    return add_blob(context, message_bytes(&arena, &guidance.base), digest, err);
}

/* The folder that holds this server's `cubby` and the descriptions of the compile. */
static bool add_launcher(const struct rebuild_context *context, const Cubby__Origin *origin,
                         Reapi__Digest **name, struct error *err)
{
    AUTO(buf) program = {0};
    struct digest replay, guidance, launcher;
    if (!context->auditor->program)
        return FAIL(err, ERR_NOT_FOUND, "there is no cubby beside cubbyd");
    if (!file_digest(origin->replay, &replay, err) || !add_guidance(context, &guidance, err) ||
        !file_read(context->auditor->program, &program, err) ||
        !add_blob(context, buf_bytes(&program), &launcher, err))
        return false;
    Reapi__Directory folder = REAPI__DIRECTORY__INIT;
    add_file(context->arena, &folder, REPLAY_GUIDANCE, &guidance);
    add_file(context->arena, &folder, LAUNCHER_JOB, &replay);
    add_file(context->arena, &folder, LAUNCHER_PROGRAM, &launcher);
    return add_message(context, &folder.base, name, err);
}

static bool add_root(const struct rebuild_context *context, const Cubby__Origin *origin,
                     Reapi__Digest **name, struct error *err)
{
    struct digest rootfs = {0};
    struct digests one = digests_one(&rootfs), missing = {0};
    Reapi__Directory *root =
        file_digest(origin->image, &rootfs, err) &&
                namespace_fetch(context->trust->ns, &one, context->arena, &missing, err)
            ? namespace_read_message(context->trust->ns, &rootfs, &reapi__directory__descriptor,
                                     context->arena, err)
            : NULL;
    for (size_t i = 0; root && i < root->n_directories; i++)
        if (bytes_equal(field_bytes(root->directories[i]->name), bytes_of(LAUNCHER_FOLDER)))
            return add_launcher(context, origin, &root->directories[i]->digest, err) &&
                   add_message(context, &root->base, name, err);
    return root ? FAIL(err, ERR_INVALID, "its image has no place for the launcher") : false;
}

static bool add_replay(const struct rebuild_context *context, const Cubby__Origin *origin,
                       struct digest *digest, struct error *err)
{
    struct arena *arena = context->arena;
    Reapi__Command command = REAPI__COMMAND__INIT;
    Reapi__Command__EnvironmentVariable rooted = REAPI__COMMAND__ENVIRONMENT_VARIABLE__INIT;
    rooted.name = field_of_text(INPUT_ROOT_VARIABLE);
    rooted.value = field_of_text("/");
    MESSAGE_ADD(arena, &command, environment_variables, &rooted);
    for (const char *const *word = LIST(LAUNCHER_PROGRAM, REPLAY_OPTION, LAUNCHER_JOB); *word;
         word++)
        MESSAGE_ADD(arena, &command, arguments, field_of_text(*word));
    MESSAGE_ADD(arena, &command, output_paths, field_of_text(REPLAY_FILES));
    MESSAGE_ADD(arena, &command, output_paths, field_of_text(LAUNCHER_RESULT));
    MESSAGE_ADD(arena, &command, output_directories, field_of_text(REPLAY_FILES));
    MESSAGE_ADD(arena, &command, output_files, field_of_text(LAUNCHER_RESULT));

    Reapi__Action action = REAPI__ACTION__INIT;
    Reapi__Digest *name = NULL;
    action.do_not_cache = true;
    return add_root(context, origin, &action.input_root_digest, err) &&
           add_message(context, &command.base, &action.command_digest, err) &&
           add_message(context, &action.base, &name, err) && reapi_digest_read(name, digest, err);
}

static bool read_replayed(const struct rebuild_context *context, const Reapi__ActionResult *result,
                          struct rebuild *rebuild, struct error *err)
{
    struct arena *arena = context->arena;
    struct digest digest;
    if (result->n_output_files != 1)
        return FAIL(err, ERR_CORRUPT, "the rebuild left no report");
    const Entry__Replayed *replayed =
        reapi_digest_read(result->output_files[0]->digest, &digest, err)
            ? namespace_read_message(context->trust->ns, &digest, &entry__replayed__descriptor,
                                     arena, err)
            : NULL;
    for (size_t i = 0; replayed && i < replayed->n_results; i++) {
        const Local__Put *put = replayed->results[i];
        if (put->key.len != HASH_SIZE || !put->entry ||
            put->entry->kind != LOCAL__KIND__KIND_RESULT)
            return FAIL(err, ERR_CORRUPT, "the rebuild's report is malformed");
        if (!add_blob(context, field_bytes(put->entry->body), &digest, err))
            return false;
        struct rebuilt made = {entry_action_of(arena, put->key.data).digest, put->key.data,
                               entry_to_result(arena, put->entry), NULL, put->entry->varies};
        made.write = result_describe(arena, &made.action, made.key, made.result);
        made.write->repeatable = put->entry->repeatable;
        PUSH(arena, rebuild, made);
    }
    return replayed;
}

/* The keys cannot be compared, but the file can. */
static bool fail_for_old_keys(const struct rebuild *rebuild, const Cubby__Write *write,
                              struct error *err)
{
    const Cubby__File *file = result_main_file(write);
    bool same = false;
    EACH (made, rebuild) {
        const Cubby__File *other = result_main_file(made->write);
        same |= file && other && text_equal(file->hash, other->hash);
    }
    return FAIL(err, ERR_UNSUPPORTED,
                "it has the keys of an earlier release, which this server cannot check; a rebuild "
                "gives %s",
                same ? "the same file" : "another file");
}

bool rebuild_has_old_keys(struct trust *trust, const Cubby__Write *write)
{
    AUTO(arena) arena = {0};
    uint32_t version = result_key_version(trust->ns->store, write);
    const Cubby__Origin *origin = provenance_origin(trust, write, &arena);
    return version && version < KEY_VERSION && origin && origin->image;
}

static bool replay(const struct rebuild_context *context, const Cubby__Write *write,
                   struct rebuild *rebuild, struct error *err)
{
    const Cubby__Origin *origin = provenance_origin(context->trust, write, context->arena);
    if (!origin || !origin->image)
        return FAIL(err, ERR_UNSUPPORTED, "its writer sent nothing to rebuild it from%s%s",
                    origin ? ": " : "", origin ? origin->no_replay_because : "");
    struct digest action;
    const Reapi__ActionResult *result =
        add_replay(context, origin, &action, err) ? run_action(context, &action, err) : NULL;
    if (!result || !read_replayed(context, result, rebuild, err))
        return false;
    /* The first rebuild has shown that the keys are this release's. */
    if (context->guidance->given.count)
        return true;
    if (rebuild_has_old_keys(context->trust, write) && !rebuild_find(rebuild, write->action))
        return fail_for_old_keys(rebuild, write, err);
    return text_equal(origin->cubby_version, CUBBY_VERSION) ||
           rebuild_find(rebuild, write->action) ||
           FAIL(err, ERR_UNSUPPORTED, "its writer runs Cubby %s, whose keys may differ",
                origin->cubby_version);
}

static bool rerun(const struct rebuild_context *context, const Cubby__Write *write,
                  struct rebuild *rebuild, struct error *err)
{
    struct rebuilt made = {0};
    if (!digest_parse(&made.action, bytes_of(write->action), (int64_t)write->action_size, err) ||
        !(made.result = run_action(context, &made.action, err)))
        return false;
    made.write = result_describe(context->arena, &made.action, NULL, made.result);
    PUSH(context->arena, rebuild, made);
    return true;
}

bool rebuild_run(struct auditor *auditor, struct trust *trust, const Cubby__Write *write,
                 const struct guidance *guidance, struct arena *arena, struct rebuild *rebuild,
                 struct error *err)
{
    static const struct guidance none;
    struct rebuild_context context = {auditor, trust, arena, guidance ? guidance : &none};
    *rebuild = (struct rebuild){0};
    if ((result_kind_of(write->kind) == KIND_ACTION ? rerun : replay)(&context, write, rebuild,
                                                                      err))
        return true;
    return err->code == ERR_NOT_FOUND ? FAIL_IN(err, "its inputs are not in the store") : false;
}

const struct rebuilt *rebuild_find(const struct rebuild *rebuild, const char *action)
{
    EACH (made, rebuild)
        if (text_equal(made->write->action, action))
            return made;
    return NULL;
}
