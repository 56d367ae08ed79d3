#include "server/web/api.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "server/web/guard.h"
#include "server/web/methods.h"

enum {
    REFUSAL_LOG_MS = 1000 /* So that a stranger cannot fill the log. */
};

static json_t *describe_caller(const struct exchange *exchange)
{
    const struct service *service = exchange->http->service;
    json_t *namespaces = json_array();
    EACH (ns, &service->namespaces)
        if (identity_may_enter(&exchange->caller, ns->name))
            json_array_append_new(namespaces, text_json(ns->name));
    return json_pack("{s:o, s:o, s:b, s:s}", "name", text_json(exchange->caller.name), "namespaces",
                     namespaces, "needs_token", service->settings->tokens != NULL, "version",
                     CUBBY_VERSION);
}

static bool show_session(struct exchange *exchange, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    exchange_reply_json(exchange, MHD_HTTP_OK, describe_caller(exchange));
    return true;
}

static bool sign_in(struct exchange *exchange, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    const char *secret = NULL, *cookie = guard_sign_in(exchange, &secret);
    json_t *answer = describe_caller(exchange);
    json_object_set_new(answer, "secret", json_string(secret));
    exchange_reply_json(exchange, MHD_HTTP_OK, answer);
    exchange_add_header(exchange, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    LOG_INFO("signed_in", "caller", exchange->caller.name, "peer", exchange_peer(exchange));
    return true;
}

static bool sign_out(struct exchange *exchange, const char *rest, struct error *err)
{
    (void)rest;
    (void)err;
    const char *cookie = guard_sign_out(exchange);
    exchange_reply_json(exchange, MHD_HTTP_OK, json_object());
    exchange_add_header(exchange, MHD_HTTP_HEADER_SET_COOKIE, cookie);
    return true;
}

static const struct route {
    const char *method;
    const char *path; /* After the prefix. The handler gets what a final '*' stands for. */
    enum proof proof;
    bool (*handle)(struct exchange *exchange, const char *rest, struct error *err);
} routes[] = {
    {MHD_HTTP_METHOD_POST, "session", PROOF_TOKEN, sign_in},
    {MHD_HTTP_METHOD_GET, "session", PROOF_SESSION, show_session},
    {MHD_HTTP_METHOD_DELETE, "session", PROOF_SESSION, sign_out},
    {MHD_HTTP_METHOD_GET, "evidence/*", PROOF_COOKIE, methods_download},
    {MHD_HTTP_METHOD_POST, "*", PROOF_SESSION, methods_call},
};

static bool dispatch(struct exchange *exchange, struct error *err)
{
    const char *path = text_after(exchange->path, API_PREFIX);
    if (exchange->body_size > MAX_BODY) {
        exchange->status = MHD_HTTP_CONTENT_TOO_LARGE;
        return FAIL(err, ERR_LIMIT, "the body is larger than %d bytes", MAX_BODY);
    }
    for (const struct route *route = routes; route < routes + COUNT(routes); route++)
        if (text_equal(exchange->method, route->method) && text_matches(path, LIST(route->path)))
            return guard_admit(exchange, route->proof, err) &&
                   route->handle(
                       exchange,
                       text_after(path, text_replace(&exchange->arena, route->path, "*", "")), err);
    exchange->status = MHD_HTTP_METHOD_NOT_ALLOWED;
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

static void log_failure(struct exchange *exchange, unsigned status, const struct error *cause)
{
    /* Every visit starts with a request that has no proof yet. */
    bool failed = status == MHD_HTTP_INTERNAL_SERVER_ERROR,
         refused = status == MHD_HTTP_FORBIDDEN ||
                   (status == MHD_HTTP_UNAUTHORIZED &&
                    exchange_header(exchange, MHD_HTTP_HEADER_AUTHORIZATION));
    int64_t now = clock_steady_ms();
    if (!failed && (!refused || now - exchange->http->last_refusal_logged_ms < REFUSAL_LOG_MS))
        return;
    exchange->http->last_refusal_logged_ms = now;
    log_event(failed ? "error" : "warning", failed ? "call_failed" : "call_refused", "method",
              arena_printf(&exchange->arena, "%s %.100s", exchange->method, exchange->path), "code",
              arena_printf(&exchange->arena, "%u", status), "cause", cause->message, "caller",
              exchange->caller.name ? exchange->caller.name : "", "peer", exchange_peer(exchange),
              NULL);
}

void api_answer(struct exchange *exchange)
{
    struct error err = {0};
    if (dispatch(exchange, &err))
        return;
    unsigned status = exchange->status ? exchange->status : status_of(err.code);
    json_t *answer = json_pack("{s:o}", "error", text_json(err.message));
    if (status == MHD_HTTP_UNAUTHORIZED)
        json_object_set_new(answer, "needs_token",
                            json_boolean(exchange->http->service->settings->tokens));
    log_failure(exchange, status, &err);
    exchange_reply_json(exchange, status, answer);
    if (status == MHD_HTTP_UNAUTHORIZED)
        exchange_add_header(exchange, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
}
