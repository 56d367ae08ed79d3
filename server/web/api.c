#include "server/web/api.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/path.h"
#include "common/text.h"
#include "proto/wire/json.h"
#include "server/admin/admin.h"
#include "server/trust/evidence.h"
#include "server/web/auth.h"

enum {
    REFUSAL_LOG_MS = 1000, /* So that a stranger cannot fill the log. */
    /* Well below the number of connections, which leaves some for /healthz and /metrics. */
    MAX_BUSY = 32,
    MAX_FILE_NAME = 100,
};

static json_t *describe_caller(const struct http_request *request)
{
    const struct service *service = request->http->service;
    json_t *namespaces = json_array();
    EACH (ns, service->namespaces)
        if (identity_may_enter(&request->caller, ns->name))
            json_array_append_new(namespaces, text_json(ns->name));
    return json_pack("{s:o, s:o, s:b, s:s}", "name", text_json(request->caller.name), "namespaces",
                     namespaces, "needs_token", !service->access->is_open, "version",
                     CUBBY_VERSION);
}

static bool show_session(struct http_request *request, struct error *err)
{
    (void)err;
    http_reply_json(request, MHD_HTTP_OK, describe_caller(request));
    return true;
}

static bool sign_in(struct http_request *request, struct error *err)
{
    (void)err;
    const char *secret = NULL, *cookie = auth_sign_in(request, &secret);
    json_t *answer = describe_caller(request);
    json_object_set_new(answer, "secret", json_string(secret));
    http_reply_json(request, MHD_HTTP_OK, answer);
    http_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    LOG_INFO("signed_in", "caller", request->caller.name, "peer", http_peer(request));
    return true;
}

static bool sign_out(struct http_request *request, struct error *err)
{
    (void)err;
    const char *cookie = auth_sign_out(request);
    http_reply_json(request, MHD_HTTP_OK, json_object());
    http_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    return true;
}

static void *read_request(struct http_request *request, const struct admin_method *method,
                          struct error *err)
{
    struct bytes body = request->body.size ? buf_bytes(&request->body) : bytes_of("{}");
    json_error_t why;
    json_t *object = json_loadb(body.data, body.size, JSON_REJECT_DUPLICATES, &why);
    if (!object) {
        error_set(err, ERR_INVALID, "the body is not JSON: %s", why.text);
        return NULL;
    }
    void *message = message_from_json(&request->arena, method->request, object, err);
    json_decref(object);
    return message;
}

static const char *namespace_of(struct arena *arena, const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "instance_name");
    return field_text(arena, *(const ProtobufCBinaryData *)((const char *)message + field->offset));
}

/* The log's events come packed. Here they are objects, each with its hash. */
static json_t *log_to_json(struct arena *arena, const Cubby__LogResponse *page)
{
    json_t *events = json_array();
    for (size_t i = 0; i < page->n_events; i++) {
        struct bytes packed = field_bytes(page->events[i]);
        struct digest digest = digest_of(packed);
        const ProtobufCMessage *event =
            message_unpack(arena, &cubby__event__descriptor, packed, NULL);
        json_t *item = event ? message_to_json(event) : json_object();
        json_object_set_new(item, "hash", json_string(digest_hex(&digest).text));
        json_array_append_new(events, item);
    }
    return json_pack("{s:o, s:I, s:I, s:I}", "events", events, "next", (json_int_t)page->next,
                     "previous", (json_int_t)page->previous, "total", (json_int_t)page->total);
}

static bool call_method(struct http_request *request, struct error *err)
{
    const char *name = text_after(request->path, API_PREFIX);
    const struct admin_method *method = admin_method_named(name);
    if (!method || !method->serves_json)
        return FAIL(err, ERR_NOT_FOUND, "there is no method '%s'", name);
    struct http *http = request->http;
    struct admin_call call = {.executor = http->service->executor,
                              .arena = &request->arena,
                              .caller = &request->caller,
                              .peer = http_peer(request),
                              .reply = message_new(&request->arena, method->reply)};
    if (!(call.message = read_request(request, method, err)) ||
        !(call.trust = service_enter(http->service, call.caller,
                                     namespace_of(call.arena, call.message), err)))
        return false;
    bool done = ++http->busy <= MAX_BUSY
                    ? admin_method_run(method, &call, err)
                    : FAIL(err, ERR_LIMIT, "too many requests are running; try again");
    http->busy--;
    if (done)
        http_reply_json(request, MHD_HTTP_OK,
                        method->reply == &cubby__log_response__descriptor
                            ? log_to_json(call.arena, call.reply)
                            : message_to_json(call.reply));
    return done;
}

static const char *attachment_header(struct arena *arena, const char *wanted)
{
    char *name = arena_printf(arena, "%.*s", MAX_FILE_NAME, path_base(wanted));
    for (char *at = name; *at; at++)
        if (!text_is_word_char(*at) && (at == name || !strchr(".-+", *at)))
            *at = '_';
    return arena_printf(arena, "attachment; filename=\"%s\"", *name ? name : "evidence");
}

static bool download_evidence(struct http_request *request, struct error *err)
{
    const struct trust *trust = service_enter(request->http->service, &request->caller,
                                              http_parameter(request, "instance_name"), err);
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    if (!trust ||
        !evidence_open(trust, text_after(request->path, API_PREFIX "evidence/"), &fd, &size, err))
        return false;
    struct MHD_Response *response = MHD_create_response_from_fd64(size, fd);
    if (!response)
        return FAIL(err, ERR_IO, "cannot start the download");
    fd = -1; /* The response closes it. */
    http_respond(request, MHD_HTTP_OK, "application/octet-stream", response);
    http_add_header(request, "Content-Disposition",
                    attachment_header(&request->arena, http_parameter(request, "name")));
    return true;
}

static const struct route {
    const char *method;
    const char *path; /* After the prefix.  */
    enum credential credential;
    bool (*handle)(struct http_request *request, struct error *err);
} routes[] = {
    {MHD_HTTP_METHOD_POST, "session", CREDENTIAL_TOKEN, sign_in},
    {MHD_HTTP_METHOD_GET, "session", CREDENTIAL_SESSION, show_session},
    {MHD_HTTP_METHOD_DELETE, "session", CREDENTIAL_SESSION, sign_out},
    {MHD_HTTP_METHOD_GET, "evidence/*", CREDENTIAL_COOKIE, download_evidence},
    {MHD_HTTP_METHOD_POST, "*", CREDENTIAL_SESSION, call_method},
};

static bool dispatch(struct http_request *request, struct error *err)
{
    const char *path = text_after(request->path, API_PREFIX);
    if (request->body_size > MAX_BODY) {
        request->status = 413; /* Content Too Large, which libmicrohttpd has renamed twice. */
        return FAIL(err, ERR_LIMIT, "the body is larger than %d bytes", MAX_BODY);
    }
    for (const struct route *route = routes; route < routes + COUNT(routes); route++)
        if (text_equal(request->method, route->method) && text_matches(path, LIST(route->path)))
            return auth_admit(request, route->credential, err) && route->handle(request, err);
    request->status = MHD_HTTP_METHOD_NOT_ALLOWED;
    return FAIL(err, ERR_INVALID, "a method is called with POST " API_PREFIX "NAME");
}

static unsigned status_of(enum error_code code)
{
    static const unsigned statuses[] = {
        [ERR_INVALID] = MHD_HTTP_BAD_REQUEST,     [ERR_DENIED] = MHD_HTTP_FORBIDDEN,
        [ERR_NOT_FOUND] = MHD_HTTP_NOT_FOUND,     [ERR_FAILED] = MHD_HTTP_CONFLICT,
        [ERR_CONFLICT] = MHD_HTTP_CONFLICT,       [ERR_UNSUPPORTED] = MHD_HTTP_CONFLICT,
        [ERR_LIMIT] = MHD_HTTP_TOO_MANY_REQUESTS, [ERR_UNAVAILABLE] = MHD_HTTP_SERVICE_UNAVAILABLE};
    return code < COUNT(statuses) && statuses[code] ? statuses[code]
                                                    : MHD_HTTP_INTERNAL_SERVER_ERROR;
}

static void log_failure(struct http_request *request, unsigned status, const struct error *cause)
{
    /* Every visit starts with a request that has no credential yet. */
    bool failed = status == MHD_HTTP_INTERNAL_SERVER_ERROR,
         refused =
             status == MHD_HTTP_FORBIDDEN || (status == MHD_HTTP_UNAUTHORIZED &&
                                              http_header(request, MHD_HTTP_HEADER_AUTHORIZATION));
    int64_t now = clock_steady_ms();
    if (!failed && (!refused || now - request->http->last_refusal_logged_ms < REFUSAL_LOG_MS))
        return;
    request->http->last_refusal_logged_ms = now;
    log_event(failed ? "error" : "warning", failed ? "call_failed" : "call_refused", "method",
              arena_printf(&request->arena, "%s %.100s", request->method, request->path), "code",
              arena_printf(&request->arena, "%u", status), "cause", cause->message, "caller",
              request->caller.name ? request->caller.name : "", "peer", http_peer(request), NULL);
}

void api_answer(struct http_request *request)
{
    struct error err = {0};
    if (dispatch(request, &err))
        return;
    unsigned status = request->status ? request->status : status_of(err.code);
    json_t *answer = json_pack("{s:o}", "error", text_json(err.message));
    if (status == MHD_HTTP_UNAUTHORIZED)
        json_object_set_new(answer, "needs_token",
                            json_boolean(!request->http->service->access->is_open));
    log_failure(request, status, &err);
    http_reply_json(request, status, answer);
    if (status == MHD_HTTP_UNAUTHORIZED)
        http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
}
