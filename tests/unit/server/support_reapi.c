/* A client of REAPI. */
#include "support.h"

struct remote *connect_to(struct world *world, const struct daemon *server, const char *token,
                          const char *instance)
{
    struct remote_config config = {.url = server->url, .token = token, .instance = instance};
    struct remote *remote = remote_open(&config, &world->err);
    assert_non_null(remote);
    PUSH(&world->arena, &world->remotes, remote);
    return remote;
}

void *call(struct world *world, struct remote *remote, const char *method, const void *request,
           const ProtobufCMessageDescriptor *reply_type)
{
    struct rpc_unary unary = {method, request, reply_type, 0};
    world->err = (struct error){0};
    return remote_call(remote, &unary, &world->wait, &world->arena, &world->err);
}

struct digest upload(struct world *world, struct remote *remote, struct bytes data)
{
    if (!remote_put_bytes(remote, &world->wait, &data, 1, &world->err))
        fail_msg("%s", world->err.message);
    return digest_of(data);
}

static Reapi__Digest *uploaded(struct world *world, struct remote *remote, struct bytes data)
{
    struct digest digest = upload(world, remote, data);
    return reapi_digest_of(&world->arena, &digest);
}

bool has_blob(struct world *world, struct remote *remote, const struct digest *digest)
{
    struct digests one = digests_one(digest), missing;
    assert_true(
        remote_find_missing(remote, &world->wait, &one, &world->arena, &missing, &world->err));
    return !missing.count;
}

void *sink_open_context(void *context, const struct digest *digest, bool zstd, struct error *err)
{
    (void)digest, (void)zstd, (void)err;
    return context;
}

bool sink_close_unchecked(void *blob, bool all_written, struct error *err)
{
    (void)blob, (void)err;
    return all_written;
}

static bool gather(void *out, struct bytes piece, struct error *err)
{
    (void)err;
    buf_add(out, piece.data, piece.size);
    return true;
}

struct bytes download(struct world *world, struct remote *remote, const Reapi__Digest *digest)
{
    AUTO(buf) data = {0};
    struct digest wanted = {0};
    struct digests one = digests_one(&wanted);
    assert_true(reapi_digest_read(digest, &wanted, &world->err));
    struct blob_sink sink = {sink_open_context, gather, sink_close_unchecked, &data, false};
    if (!remote_get_blobs(remote, &world->wait, &one, &sink, &world->err))
        return bytes_of("missing");
    return (struct bytes){arena_copy(&world->arena, data.data, data.size), data.size};
}

const Cubby__StatusResponse *server_status(struct world *world, struct remote *remote)
{
    Cubby__StatusRequest request = CUBBY__STATUS_REQUEST__INIT;
    const Cubby__StatusResponse *status =
        call(world, remote, METHOD_STATUS, &request, &cubby__status_response__descriptor);
    assert_non_null(status);
    return status;
}

Reapi__ActionResult *result_with(struct world *world, struct remote *remote, const char *path,
                                 const char *contents)
{
    Reapi__ActionResult *result = message_new(&world->arena, &reapi__action_result__descriptor);
    Reapi__OutputFile *file = message_new(&world->arena, &reapi__output_file__descriptor);
    file->path = field_of_text(path);
    file->digest = uploaded(world, remote, bytes_of(contents));
    MESSAGE_ADD(&world->arena, result, output_files, file);
    return result;
}

bool put_result(struct world *world, struct remote *remote, const char *key,
                const Reapi__ActionResult *result)
{
    struct digest action = digest_of(bytes_of(key));
    return remote_put_entry(remote, &world->wait, &action, result, &world->err);
}

const char *get_result(struct world *world, struct remote *remote, const char *key)
{
    struct digest action = digest_of(bytes_of(key));
    const Reapi__ActionResult *result =
        remote_get_entry(remote, &world->wait, &action, LIST(NULL), &world->arena, &world->err);
    if (result)
        return download(world, remote, result->output_files[0]->digest).data;
    assert_int_equal(world->err.code, ERR_NOT_FOUND);
    return "miss";
}

struct plan *plan_new(struct world *world, const char *script, const char *const *outputs)
{
    struct plan *plan = NEW(&world->arena, struct plan);
    *plan = (struct plan){REAPI__ACTION__INIT, REAPI__COMMAND__INIT, REAPI__DIRECTORY__INIT};
    for (const char *const *word = LIST("/bin/sh", "-c", script); *word; word++)
        MESSAGE_ADD(&world->arena, &plan->command, arguments, field_of_text(*word));
    for (; outputs && *outputs; outputs++)
        MESSAGE_ADD(&world->arena, &plan->command, output_paths, field_of_text(*outputs));
    return plan;
}

void folder_add_file(struct world *world, struct remote *remote, Reapi__Directory *folder,
                     const char *name, struct bytes data)
{
    Reapi__FileNode *file = message_new(&world->arena, &reapi__file_node__descriptor);
    file->name = field_of_text(name);
    file->digest = uploaded(world, remote, data);
    file->is_executable = true;
    MESSAGE_ADD(&world->arena, folder, files, file);
}

void folder_add_folder(struct world *world, struct remote *remote, Reapi__Directory *folder,
                       const char *name, const Reapi__Directory *child)
{
    Reapi__DirectoryNode *node = message_new(&world->arena, &reapi__directory_node__descriptor);
    node->name = field_of_text(name);
    node->digest = uploaded(world, remote, message_bytes(&world->arena, &child->base));
    MESSAGE_ADD(&world->arena, folder, directories, node);
}

void folder_add_link(struct world *world, Reapi__Directory *folder, const char *name,
                     const char *target)
{
    Reapi__SymlinkNode *link = message_new(&world->arena, &reapi__symlink_node__descriptor);
    link->name = field_of_text(name);
    link->target = field_of_text(target);
    MESSAGE_ADD(&world->arena, folder, symlinks, link);
}

struct digest plan_upload(struct world *world, struct remote *remote, struct plan *plan)
{
    struct arena *arena = &world->arena;
    plan->action.command_digest =
        uploaded(world, remote, message_bytes(arena, &plan->command.base));
    plan->action.input_root_digest =
        uploaded(world, remote, message_bytes(arena, &plan->root.base));
    return upload(world, remote, message_bytes(arena, &plan->action.base));
}

Reapi__ExecuteResponse *plan_run(struct world *world, struct remote *remote, struct plan *plan)
{
    struct digest action = plan_upload(world, remote, plan);
    world->err = (struct error){0};
    Reapi__ExecuteResponse *response = remote_run_action(
        remote, &world->wait, &(struct remote_action){action, .skip_cache = false}, &world->arena,
        &world->err);
    return response && remote_response_check(response, &world->err) ? response : NULL;
}

const char *stdout_of(struct world *world, struct remote *remote,
                      const Reapi__ExecuteResponse *response)
{
    return response ? download(world, remote, response->result->stdout_digest).data
                    : world->err.message;
}
