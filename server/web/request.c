#include "server/web/request.h"

#include "common/text.h"

#include <netdb.h>

/* Trusted types make the browser itself refuse to turn any text into markup. */
static const char *const fixed_headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

void http_request_release(struct http_request *request)
{
    if (request->response)
        MHD_destroy_response(request->response);
    buf_release(&request->body);
    arena_release(&request->arena);
}

const char *http_header(const struct http_request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *http_parameter(const struct http_request *request, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

const char *http_peer(struct http_request *request)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    bool six = info && info->client_addr->sa_family == AF_INET6;
    socklen_t size = six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char host[NI_MAXHOST];
    if (!info || getnameinfo(info->client_addr, size, host, sizeof host, NULL, 0, NI_NUMERICHOST))
        return "";
    /* Spelt as for a gRPC call. */
    const char *mapped = text_after(host, "::ffff:");
    return six && !mapped ? arena_printf(&request->arena, "[%s]", host)
                          : arena_strdup(&request->arena, mapped ? mapped : host);
}

void http_add_header(struct http_request *request, const char *name, const char *value)
{
    if (request->response)
        MHD_add_response_header(request->response, name, value);
}

void http_respond(struct http_request *request, unsigned status, const char *type,
                  struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    http_add_header(request, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < COUNT(fixed_headers); i++)
        http_add_header(request, fixed_headers[i][0], fixed_headers[i][1]);
}

void http_reply(struct http_request *request, unsigned status, const char *type, struct bytes body)
{
    http_respond(
        request, status, type,
        MHD_create_response_from_buffer(body.size, (char *)body.data, MHD_RESPMEM_MUST_COPY));
}

void http_reply_json(struct http_request *request, unsigned status, json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    if (text)
        http_reply(request, status, "application/json", bytes_of(text));
}
