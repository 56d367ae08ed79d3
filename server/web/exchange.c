#include "server/web/exchange.h"

#include "common/text.h"

#include <netdb.h>
#include <stdlib.h>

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

void exchange_release(struct exchange *exchange)
{
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    buf_release(&exchange->body);
    arena_release(&exchange->arena);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *exchange_parameter(const struct exchange *exchange, const char *name)
{
    const char *value =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, name);
    return value ? value : "";
}

const char *exchange_peer(struct exchange *exchange)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    bool six = info && info->client_addr->sa_family == AF_INET6;
    socklen_t size = six ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    char host[NI_MAXHOST];
    if (!info || getnameinfo(info->client_addr, size, host, sizeof host, NULL, 0, NI_NUMERICHOST))
        return "";
    /* Spelt as for a gRPC call. */
    const char *mapped = text_after(host, "::ffff:");
    return six && !mapped ? arena_printf(&exchange->arena, "[%s]", host)
                          : arena_strdup(&exchange->arena, mapped ? mapped : host);
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    if (exchange->response)
        MHD_add_response_header(exchange->response, name, value);
}

void exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response)
{
    exchange->status = status;
    exchange->response = response;
    exchange_add_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    for (size_t i = 0; i < COUNT(fixed_headers); i++)
        exchange_add_header(exchange, fixed_headers[i][0], fixed_headers[i][1]);
}

void exchange_reply(struct exchange *exchange, unsigned status, const char *type, struct bytes body)
{
    exchange_respond(
        exchange, status, type,
        MHD_create_response_from_buffer(body.size, (char *)body.data, MHD_RESPMEM_MUST_COPY));
}

void exchange_reply_json(struct exchange *exchange, unsigned status, json_t *body)
{
    AUTO_FREE char *text = json_dumps(body, JSON_COMPACT);
    json_decref(body);
    if (text)
        exchange_reply(exchange, status, "application/json", bytes_of(text));
}
