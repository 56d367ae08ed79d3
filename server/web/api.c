#include "server/web/api.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "server/web/auth.h"
#include "server/web/methods.h"

enum {
    REFUSAL_LOG_MS = 1000 /* So that a stranger cannot fill the log. */
};

static json_t *describe_caller(const struct http_request *request)
{
    const struct service *service = request->http->service;
    json_t *namespaces = json_array();
    EACH (ns, service->namespaces)
        if (identity_may_enter(&request->caller, ns->name))
            json_array_append_new(namespaces, text_json(ns->name));
    return json_pack("{s:o, s:o, s:b, s:s}", "name", text_json(request->caller.name), "namespaces",
                     namespaces, "needs_token", service->settings->tokens != NULL, "version",
                     CUBBY_VERSION);
}

static bool show_session(struct http_request *request, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    http_reply_json(request, MHD_HTTP_OK, describe_caller(request));
    return true;
}

static bool sign_in(struct http_request *request, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    const char *secret = NULL, *cookie = auth_sign_in(request, &secret);
    json_t *answer = describe_caller(request);
    json_object_set_new(answer, "secret", json_string(secret));
    http_reply_json(request, MHD_HTTP_OK, answer);
    http_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    LOG_INFO("signed_in", "caller", request->caller.name, "peer", http_peer(request));
    return true;
}

static bool sign_out(struct http_request *request, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    const char *cookie = auth_sign_out(request);
    http_reply_json(request, MHD_HTTP_OK, json_object());
    http_add_header(request, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    return true;
}

static const struct route {
    const char *method;
    const char *path; /* After the prefix. The handler gets what a final '*' stands for. */
    enum credential credential;
    bool (*handle)(struct http_request *request, const char *rest, struct error *err);
} routes[] = {
    {MHD_HTTP_METHOD_POST, "session", CREDENTIAL_TOKEN, sign_in},
    {MHD_HTTP_METHOD_GET, "session", CREDENTIAL_SESSION, show_session},
    {MHD_HTTP_METHOD_DELETE, "session", CREDENTIAL_SESSION, sign_out},
    {MHD_HTTP_METHOD_GET, "evidence/*", CREDENTIAL_COOKIE, methods_download},
    {MHD_HTTP_METHOD_POST, "*", CREDENTIAL_SESSION, methods_call},
};

static bool dispatch(struct http_request *request, struct error *err)
{
    const char *path = text_after(request->path, API_PREFIX);
    if (request->body_size > MAX_BODY) {
        request->status = MHD_HTTP_CONTENT_TOO_LARGE;
        return FAIL(err, ERR_LIMIT, "the body is larger than %d bytes", MAX_BODY);
    }
    for (const struct route *route = routes; route < routes + COUNT(routes); route++)
        if (text_equal(request->method, route->method) && text_matches(path, LIST(route->path)))
            return auth_admit(request, route->credential, err) &&
                   route->handle(
                       request,
                       text_after(path, text_replace(&request->arena, route->path, "*", "")), err);
    request->status = MHD_HTTP_METHOD_NOT_ALLOWED;
    return FAIL(err, ERR_INVALID, "a method is called with POST " API_PREFIX "NAME");
}

static unsigned status_of(enum error_code code)
{
    switch (code) {
    case ERR_INVALID:
        return MHD_HTTP_BAD_REQUEST;
    case ERR_DENIED:
        return MHD_HTTP_FORBIDDEN;
    case ERR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case ERR_FAILED:
    case ERR_UNSUPPORTED:
        return MHD_HTTP_CONFLICT;
    case ERR_LIMIT:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case ERR_UNAVAILABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static void log_failure(struct http_request *request, unsigned status, const struct error *cause)
{
    /* Every visit starts with a request that has no proof yet. */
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
                            json_boolean(request->http->service->settings->tokens));
    log_failure(request, status, &err);
    http_reply_json(request, status, answer);
    if (status == MHD_HTTP_UNAUTHORIZED)
        http_add_header(request, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
}
