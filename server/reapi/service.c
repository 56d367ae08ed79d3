#include "server/reapi/request.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/methods.h"
#include "server/admin/admin.h"

#include <cubby.pb-c.h>
#include <inttypes.h>

enum {
    SMALL_RESERVATION = 256 << 10,
    REFUSAL_LOG_MS = 1000, /* So that a stranger cannot fill the log. */
};

static const struct method {
    const char *path;
    enum role least;
    const ProtobufCMessageDescriptor *request;
    handler_fn *handle;
    enum {
        WAITS,
        QUICK
    } pace; /* A quick one only reads the store, unless there is an upstream. */
} methods[] = {
    {METHOD_GET_RESULT, ROLE_ANONYMOUS, &reapi__get_action_result_request__descriptor,
     handle_get_result, QUICK},
    {METHOD_FIND_MISSING, ROLE_READER, &reapi__find_missing_blobs_request__descriptor,
     handle_find_missing, QUICK},
    {METHOD_BATCH_READ, ROLE_ANONYMOUS, &reapi__batch_read_blobs_request__descriptor,
     handle_batch_read, QUICK},
    {METHOD_READ, ROLE_ANONYMOUS, &google__read_request__descriptor, handle_read, QUICK},
    {METHOD_GET_TREE, ROLE_READER, &reapi__get_tree_request__descriptor, handle_get_tree, WAITS},
    {METHOD_CAPABILITIES, ROLE_ANONYMOUS, &reapi__get_capabilities_request__descriptor,
     handle_capabilities, QUICK},
    {METHOD_STATUS, ROLE_ANONYMOUS, &cubby__status_request__descriptor, handle_status, WAITS},
    {METHOD_UPDATE_RESULT, ROLE_CONTRIBUTOR, &reapi__update_action_result_request__descriptor,
     handle_update_result, WAITS},
    {METHOD_BATCH_UPDATE, ROLE_CONTRIBUTOR, &reapi__batch_update_blobs_request__descriptor,
     handle_batch_update, WAITS},
    {METHOD_PATCH, ROLE_CONTRIBUTOR, &cubby__patch_request__descriptor, handle_patch, WAITS},
    {METHOD_WRITE, ROLE_CONTRIBUTOR, &google__write_request__descriptor, handle_write, WAITS},
    {METHOD_QUERY_WRITE, ROLE_CONTRIBUTOR, &google__query_write_status_request__descriptor,
     handle_query_write, WAITS},
    {METHOD_EXECUTE, ROLE_CONTRIBUTOR, &reapi__execute_request__descriptor, handle_execute, WAITS},
    {METHOD_WAIT_EXECUTION, ROLE_CONTRIBUTOR, &reapi__wait_execution_request__descriptor,
     handle_wait_execution, WAITS},
    {METHOD_SIGN_IN_OPTIONS, ROLE_NONE, &cubby__sign_in_options_request__descriptor,
     handle_sign_in_options, QUICK},
    {METHOD_HEALTH_CHECK, ROLE_NONE, &google__health_check_request__descriptor, handle_health_check,
     QUICK},
    {METHOD_HEALTH_WATCH, ROLE_READER, &google__health_check_request__descriptor,
     handle_health_watch, WAITS},
};

static handler_fn handle_admin;

void service_start(struct service *service, struct arena *arena)
{
    for (const struct method *method = methods; method < methods + COUNT(methods); method++)
        PUSH(arena, &service->methods,
             (struct method_counts){method, .name = path_base(method->path)});
    for (const struct admin_method *admin = admin_methods; admin->name; admin++) {
        struct method *method = NEW(arena, struct method);
        *method = (struct method){arena_printf(arena, TRUST_SERVICE "%s", admin->name),
                                  admin->least, admin->request, handle_admin, WAITS};
        PUSH(arena, &service->methods, (struct method_counts){method, .name = admin->name});
    }
    hot_blobs_start(&service->hot_blobs, service->settings->read_cache_size);
}

void service_release(struct service *service)
{
    hot_blobs_release(&service->hot_blobs);
}

bool service_is_healthy(const struct service *service, struct error *err)
{
    if (service->draining)
        return FAIL(err, ERR_UNAVAILABLE, "the server is stopping");
    /* A server with a store of its own still serves its cache. A node has no other purpose. */
    return !service->settings->upstream || remote_url_is_bucket(service->settings->upstream) ||
           !service->executor->sandbox_problem.code || executor_check(service->executor, err);
}

struct trust *service_enter(const struct service *service, const struct identity *caller,
                            const char *name, struct error *err)
{
    return trust_of(service->trust_set, namespaces_enter(service->namespaces, caller, name, err));
}

bool request_enter(struct request *request, struct bytes instance, struct error *err)
{
    const char *name = instance.size ? field_text(request->arena, field_of(instance)) : "";
    request->trust = service_enter(request->service, &request->caller, name, err);
    return request->trust && (request->ns = request->trust->ns);
}

void *request_reply(struct request *request, const ProtobufCMessageDescriptor *type)
{
    void *reply = message_new(request->arena, type);
    request->reply = reply;
    return reply;
}

static void step_aside(void *call)
{
    rpc_call_will_block(call);
}

void request_reserve(struct request *request, uint64_t size)
{
    if (size > SMALL_RESERVATION)
        request->reservation =
            reservation_take(&request->service->budget, size, step_aside, request->call);
}

bool request_check_blob_size(const struct request *request, const struct digest *digest,
                             struct error *err)
{
    uint64_t most = request->service->settings->max_blob_size;
    return digest->size <= most ||
           FAIL(err, ERR_INVALID,
                "a blob of %" PRIu64 " bytes is larger than the limit of %" PRIu64
                " (max_blob_size)",
                digest->size, most);
}

static bool identify(struct request *request, const struct method *method, struct error *err)
{
    if (method->least == ROLE_NONE)
        return true;
    struct rpc_call *call = request->call;
    const char *authorization = rpc_call_header(call, "authorization");
    struct credentials credentials = {
        authorization, authorization ? NULL : rpc_call_certified_name(call), {step_aside, call}};
    if (!access_identify(request->service->access, &credentials, request->arena, &request->caller,
                         err)) {
        request->code = err->code == ERR_UNAVAILABLE ? RPC_UNAVAILABLE : RPC_UNAUTHENTICATED;
        return false;
    }
    return request->caller.role >= method->least ||
           FAIL(err, ERR_DENIED, "%s has the role %s, and %s needs at least the role %s",
                request->caller.name, role_name(request->caller.role), path_base(method->path),
                role_name(method->least));
}

static bool admit(struct request *request, const struct method *method, struct error *err)
{
    bool allowed = identify(request, method, err);
    if (request->caller.role > ROLE_ANONYMOUS) {
        rpc_call_vouch(request->call);
        return allowed;
    }
    /* Even a refusal has to wait for its client to take it. */
    return rpc_call_admit_stranger(request->call, allowed ? err : NULL) && allowed;
}

static const void *field_named(const ProtobufCMessage *message, const char *name)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);
    return field ? (const char *)message + field->offset : NULL;
}

/* Most requests have these two fields, and no handler may forget them. */
static bool read_common_fields(struct request *request, struct error *err)
{
    const Reapi__DigestFunction *function = field_named(request->message, "digest_function");
    const ProtobufCBinaryData *instance = field_named(request->message, "instance_name");
    if (function && (unsigned)*function > REAPI__DIGEST_FUNCTION__DIGEST_SHA256)
        return FAIL(err, ERR_INVALID, "the only digest function here is SHA-256");
    return !instance || request_enter(request, field_bytes(*instance), err);
}

static void log_failure(struct request *request, const struct method *method,
                        const struct error *cause)
{
    struct service *service = request->service;
    int64_t now = clock_steady_ms();
    bool refused = request->code != RPC_INTERNAL;
    if (request->code == RPC_NOT_FOUND || request->code == RPC_CANCELLED ||
        (refused && now - service->last_refusal_logged_ms < REFUSAL_LOG_MS))
        return;
    service->last_refusal_logged_ms = now;
    log_event(refused ? "warning" : "error", refused ? "call_refused" : "call_failed", "method",
              path_base(method->path), "code", rpc_code_name(request->code), "cause",
              cause->message, "caller", request->caller.name ? request->caller.name : "", "peer",
              rpc_call_peer(request->call), NULL);
}

static bool handle_admin(struct request *request, struct error *err)
{
    const struct admin_method *method =
        admin_method_named(path_base(rpc_call_method(request->call)));
    struct admin_call call = {request->service->executor,
                              request->trust,
                              request->arena,
                              &request->caller,
                              rpc_call_peer(request->call),
                              rpc_call_header(request->call, HOST_HEADER),
                              request->message,
                              request_reply(request, method->reply)};
    return admin_method_run(method, &call, err);
}

static struct method_counts *find_method(struct service *service, const char *path)
{
    EACH (counts, &service->methods)
        if (text_equal(counts->method->path, path))
            return counts;
    return NULL;
}

void service_handle(void *context, struct rpc_call *call)
{
    struct service *service = context;
    struct method_counts *counts = find_method(service, rpc_call_method(call));
    if (!counts) {
        bool has_room = rpc_call_admit_stranger(call, NULL);
        rpc_call_finish(call, NULL, has_room ? RPC_UNIMPLEMENTED : RPC_RESOURCE_EXHAUSTED,
                        "this server has no such method");
        return;
    }
    const struct method *method = counts->method;
    if (method->pace == WAITS || service->settings->upstream)
        rpc_call_will_block(call);
    AUTO(arena) arena = {0};
    struct request request = {.service = service, .call = call, .arena = &arena};
    struct error err = {0};
    bool served = admit(&request, method, &err) &&
                  (request.message = rpc_call_receive(call, method->request, &arena, &err)) &&
                  read_common_fields(&request, &err) && method->handle(&request, &err);
    if (!served) {
        request.code = request.code ? request.code : rpc_code_of(&err);
        log_failure(&request, method, &err);
    }
    counts->calls[request.code]++;
    if (request.ns && method->handle != handle_admin)
        service->last_call_ms = clock_steady_ms();
    rpc_call_finish(call, served ? request.reply : NULL, request.code, served ? "" : err.message);
    hot_blob_release(&request.hot);
    reservation_release(&request.reservation);
}
