/* The service ActionCache. */
#include "server/reapi/request.h"

#include "proto/entry/entry_form.h"
#include "proto/wire/methods.h"
#include "server/trust/results.h"

/* An admin names a contributor in this header to see what that contributor is served. */
#define SCOPE_HEADER "cubby-scope"

enum {
    INLINE_BUDGET = 1 << 20,
    /* Larger files do better in a second request, where they travel compressed. */
    SMALL_FILE = 128 << 10,
    MAX_RESULT_SIZE = (4 << 20) - INLINE_BUDGET - (64 << 10),
};

struct inliner {
    struct request *request;
    uint64_t budget;
    bool damaged;
};

static void inline_blob(struct inliner *inliner, const Reapi__Digest *message,
                        ProtobufCBinaryData *field)
{
    struct digest digest;
    struct bytes data;
    if (field->len || !reapi_digest_read(message, &digest, NULL) || digest.size > inliner->budget)
        return;
    if (!store_read(inliner->request->ns->store, &digest, ENCODING_PLAIN, inliner->request->arena,
                    &data, NULL)) {
        inliner->damaged = true;
        return;
    }
    *field = field_of(data);
    inliner->budget -= data.size;
    metrics_add(inliner->request->service->metrics, METRIC_BYTES_SENT, data.size);
}

/* False if a blob turns out to be damaged. */
static bool inline_outputs(struct request *request, Reapi__ActionResult *result)
{
    const Reapi__GetActionResultRequest *message = request->message;
    struct inliner inliner = {request, INLINE_BUDGET, false};
    if (message->inline_stdout)
        inline_blob(&inliner, result->stdout_digest, &result->stdout_raw);
    if (message->inline_stderr)
        inline_blob(&inliner, result->stderr_digest, &result->stderr_raw);
    struct table asked = {0};
    for (size_t i = 0; i < message->n_inline_output_files; i++)
        table_put(&asked, field_bytes(message->inline_output_files[i]), request);
    /* Whoever asks for an entry's body cannot know its files' names, and wants them next. */
    bool whole_entry = asked.count && entry_kind_of(result) != LOCAL__KIND__KIND_LOCAL;
    for (size_t i = 0; i < result->n_output_files; i++) {
        Reapi__OutputFile *file = result->output_files[i];
        if (table_get(&asked, field_bytes(file->path)) ||
            (whole_entry && file->digest->size_bytes <= SMALL_FILE))
            inline_blob(&inliner, file->digest, &file->contents);
    }
    table_release(&asked);
    return !inliner.damaged;
}

bool handle_get_result(struct request *request, struct error *err)
{
    const Reapi__GetActionResultRequest *message = request->message;
    const struct identity *caller = &request->caller;
    const char *owner = rpc_call_header(request->call, SCOPE_HEADER);
    if (owner && caller->role != ROLE_ADMIN)
        return FAIL(err, ERR_DENIED, "only an admin may read another's scope");
    if (caller->role == ROLE_CONTRIBUTOR)
        owner = caller->name;
    struct digest action;
    if (!reapi_digest_read(message->action_digest, &action, err))
        return false;
    struct reader reader = {caller->name, rpc_call_peer(request->call),
                            rpc_call_header(request->call, HOST_HEADER), owner,
                            .anonymous = caller->role == ROLE_ANONYMOUS};
    Reapi__ActionResult *result =
        results_get(request->trust, &action, &reader, request->arena, err);
    bool hit = result && (inline_outputs(request, result) ||
                          FAIL(err, ERR_NOT_FOUND, "an output of this action was damaged"));
    metrics_add(request->service->metrics, hit ? METRIC_RESULT_HITS : METRIC_RESULT_MISSES, 1);
    if (hit)
        request->reply = &result->base;
    return hit;
}

/* Outputs are relative to a working directory that is not known here, so ".." may be right. */
static bool check_path(ProtobufCBinaryData field, struct arena *arena, struct error *err)
{
    const char *path = field_text(arena, field);
    return (path && *path != '/') ||
           FAIL(err, ERR_INVALID, "an output's path is absolute or holds a NUL byte");
}

static bool check_result(const Reapi__ActionResult *result, struct arena *arena, struct error *err)
{
    if (!result)
        return FAIL(err, ERR_INVALID, "the request has no result");
    if (protobuf_c_message_get_packed_size(&result->base) > MAX_RESULT_SIZE)
        return FAIL(err, ERR_INVALID, "a result is larger than %d bytes", MAX_RESULT_SIZE);
    for (size_t i = 0; i < result->n_output_files; i++)
        if (!check_path(result->output_files[i]->path, arena, err))
            return false;
    for (size_t i = 0; i < result->n_output_directories; i++)
        if (!check_path(result->output_directories[i]->path, arena, err))
            return false;
    return true;
}

bool handle_update_result(struct request *request, struct error *err)
{
    const Reapi__UpdateActionResultRequest *message = request->message;
    struct digest action;
    if (!reapi_digest_read(message->action_digest, &action, err) ||
        !check_result(message->action_result, request->arena, err))
        return false;
    struct author author = {request->caller.name, rpc_call_peer(request->call),
                            request->caller.role >= ROLE_TRUSTED, .source = MADE_BY_CLIENT,
                            .oidc = request->caller.oidc};
    request->reply = &message->action_result->base;
    if (results_put(request->trust, &action, message->action_result, &author, err))
        return true;
    if (err->code == ERR_NOT_FOUND)
        request->code = RPC_FAILED_PRECONDITION;
    return false;
}
