#include "client/remote/action.h"

#include "client/remote/hint.h"
#include "client/remote/progress.h"
#include "common/file.h"
#include "proto/wire/launch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

enum {
    LARGEST_INLINED = 256 * 1024,
    BATCH_SIZE = 2 * 1024 * 1024
};

static struct digest add_message(struct arena *arena, struct uploads *uploads,
                                 const ProtobufCMessage *message)
{
    PUSH(arena, uploads, upload_of(message_bytes(arena, message)));
    return uploads->items[uploads->count - 1].digest;
}

static int by_name(const void *left, const void *right)
{
    const Reapi__Platform__Property *a = *(const Reapi__Platform__Property *const *)left,
                                    *b = *(const Reapi__Platform__Property *const *)right;
    int order = strcmp((const char *)a->name.data, (const char *)b->name.data);
    return order ? order : strcmp((const char *)a->value.data, (const char *)b->value.data);
}

static Reapi__Platform *platform_of(const struct call *call)
{
    struct strings pairs = settings_list(call->arena, call->settings.platform);
    if (!pairs.count)
        return NULL;
    Reapi__Platform *platform = message_new(call->arena, &reapi__platform__descriptor);
    EACH (pair, &pairs) {
        const char *equals = strchrnul(*pair, '=');
        Reapi__Platform__Property *property =
            message_new(call->arena, &reapi__platform__property__descriptor);
        property->name = field_of_text(arena_copy(call->arena, *pair, (size_t)(equals - *pair)));
        property->value = field_of_text(equals + (*equals != '\0'));
        MESSAGE_ADD(call->arena, platform, properties, property);
    }
    qsort(platform->properties, platform->n_properties, sizeof *platform->properties, by_name);
    return platform;
}

/* Every step has the same Command. What differs is in the input root. */
static struct digest add_command(struct arena *arena, Reapi__Platform *platform,
                                 struct uploads *uploads)
{
    Reapi__Command command = REAPI__COMMAND__INIT;
    command.platform = platform;
    MESSAGE_ADD(arena, &command, arguments, field_of_text(LAUNCHER_PROGRAM));
    MESSAGE_ADD(arena, &command, arguments, field_of_text(LAUNCHER_OPTION));
    MESSAGE_ADD(arena, &command, arguments, field_of_text(LAUNCHER_JOB));
    Reapi__Command__EnvironmentVariable rooted = REAPI__COMMAND__ENVIRONMENT_VARIABLE__INIT;
    rooted.name = field_of_text(INPUT_ROOT_VARIABLE);
    rooted.value = field_of_text("/");
    MESSAGE_ADD(arena, &command, environment_variables, &rooted);
    for (unsigned slot = 0; slot < LAUNCHER_SLOTS; slot++)
        MESSAGE_ADD(arena, &command, output_paths,
                    field_of_text(arena_printf(arena, LAUNCHER_OUTPUTS "/%u", slot)));
    MESSAGE_ADD(arena, &command, output_paths, field_of_text(LAUNCHER_RESULT));
    /* Engines of API version 2.0 know only the older field. */
    command.output_files = command.output_paths;
    command.n_output_files = command.n_output_paths;
    return add_message(arena, uploads, &command.base);
}

static bool send_blobs(struct daemon *daemon, Local__Blobs *blobs, int fd, struct error *err)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_UPLOAD;
    request.upload = blobs;
    return !blobs->n_blobs || daemon_ask(daemon, &request, fd, NULL, err);
}

static bool send_file(struct daemon *daemon, const struct input_root *root,
                      const struct upload *upload, struct error *err)
{
    AUTO_CLOSE int fd = open(upload->path, O_RDONLY | O_CLOEXEC);
    Local__Blobs one = LOCAL__BLOBS__INIT;
    MESSAGE_ADD(daemon->call->arena, &one, blobs, hinted_blob(daemon->call->arena, root, upload));
    return fd < 0 ? FAIL_ERRNO(err, "cannot open %s", upload->path)
                  : send_blobs(daemon, &one, fd, err);
}

static bool send_all(struct daemon *daemon, const struct input_root *root,
                     const struct uploads *missing, struct error *err)
{
    AUTO(progress) progress = {0};
    progress_start(&progress, daemon->call, missing);
    for (const struct upload *upload = missing->items, *end = upload + missing->count;
         upload < end;) {
        AUTO(arena) arena = {0};
        Local__Blobs batch = LOCAL__BLOBS__INIT;
        for (uint64_t size = 0; upload < end && size < BATCH_SIZE; upload++) {
            AUTO(buf) contents = {0};
            progress_next(&progress, upload);
            bool large = upload->path && upload->digest.size > LARGEST_INLINED;
            if (large ? !send_file(daemon, root, upload, err)
                      : upload->path && !file_read(upload->path, &contents, err))
                return false;
            if (large)
                continue;
            Local__Blob *blob = hinted_blob(&arena, root, upload);
            blob->inlined = true;
            blob->data = field_of(
                upload->path ? (struct bytes){arena_copy(&arena, contents.data, contents.size),
                                              contents.size}
                             : upload->data);
            MESSAGE_ADD(&arena, &batch, blobs, blob);
            size += blob->data.len;
        }
        if (!send_blobs(daemon, &batch, -1, err))
            return false;
    }
    return true;
}

static bool find_missing(struct daemon *daemon, const struct uploads *uploads, bool to_execute,
                         struct uploads *missing, struct error *err)
{
    struct arena *arena = daemon->call->arena;
    AUTO(table) by_hash = {0};
    Local__Blobs all = LOCAL__BLOBS__INIT;
    all.to_execute = to_execute;
    EACH (upload, uploads) {
        Local__Blob *blob = local_blob_of(arena, &upload->digest);
        blob->made = !upload->path;
        MESSAGE_ADD(arena, &all, blobs, blob);
        table_put(&by_hash, (struct bytes){(const char *)upload->digest.hash, HASH_SIZE}, upload);
    }
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FIND_MISSING;
    request.find_missing = &all;
    Local__Reply *reply = NULL;
    if (!daemon_ask(daemon, &request, -1, &reply, err))
        return false;
    for (size_t i = 0; reply->missing && i < reply->missing->n_blobs; i++) {
        const struct upload *upload =
            table_get(&by_hash, field_bytes(reply->missing->blobs[i]->hash));
        if (!upload)
            continue;
        PUSH(arena, missing, *upload);
        missing->items[missing->count - 1].stored = reply->missing->blobs[i]->stored;
    }
    return true;
}

static bool may_send(const struct uploads *missing, const struct table *withheld, struct error *err)
{
    EACH (upload, missing)
        if (upload->path && table_get(withheld, bytes_of(upload->path)))
            return FAIL(err, ERR_DENIED, "the server lacks %s, and ship_toolchain is off",
                        upload->path);
    return true;
}

bool action_find_missing(struct daemon *daemon, const struct input_root *root,
                         const struct uploads *uploads, struct uploads *missing, struct error *err)
{
    return find_missing(daemon, uploads, false, missing, err) &&
           may_send(missing, &root->withheld, err);
}

bool action_run(struct daemon *daemon, struct input_root *root, uint64_t expected_memory,
                Local__Execution **execution, struct error *err)
{
    struct arena *arena = daemon->call->arena;
    struct uploads uploads = {0};
    Reapi__Action action = REAPI__ACTION__INIT;
    action.platform = platform_of(daemon->call);
    struct digest tree = input_root_seal(root, &uploads),
                  command = add_command(arena, action.platform, &uploads);
    action.command_digest = reapi_digest_of(arena, &command);
    action.input_root_digest = reapi_digest_of(arena, &tree);
    struct digest name = add_message(arena, &uploads, &action.base);

    /* At first the daemon may rely on what it remembers, and even afterwards the server may evict
     * an input between the upload and the run. */
    for (int tries = 3; tries--;) {
        struct uploads missing = {0};
        Local__Request request = LOCAL__REQUEST__INIT;
        request.call_case = LOCAL__REQUEST__CALL_EXECUTE;
        request.execute = local_blob_of(arena, &name);
        request.expected_memory = expected_memory;
        Local__Reply *reply = NULL;
        if (!find_missing(daemon, &uploads, true, &missing, err) ||
            !may_send(&missing, &root->withheld, err) || !send_all(daemon, root, &missing, err))
            return false;
        if (daemon_ask(daemon, &request, -1, &reply, err))
            return (*execution = reply->execution) ||
                   FAIL(err, ERR_CORRUPT, "the server sent no result");
        if (err->code != ERR_NOT_FOUND)
            break;
    }
    return false;
}

Local__Blob *action_output(const Local__Execution *execution, const char *path)
{
    for (size_t i = 0; i < execution->n_outputs; i++)
        if (bytes_equal(field_bytes(execution->outputs[i]->path), bytes_of(path)))
            return execution->outputs[i]->blob;
    return NULL;
}
