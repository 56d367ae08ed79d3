#include "proto/oidc/endpoint.h"

#include "common/text.h"

#include <arpa/inet.h>
#include <string.h>

enum {
    MAX_REPLY_SIZE = 1 << 20
};

bool endpoint_is_loopback(const char *url)
{
    AUTO(arena) arena = {0};
    const char *mark = strstr(url, "://"), *start = mark ? mark + strlen("://") : "";
    char *host = arena_copy(&arena, start, strcspn(start, "/?#")), *colon = strrchr(host, ':');
    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';
    struct in_addr address;
    return text_equal(host, "localhost") || text_equal(host, "[::1]") ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

bool endpoint_check(const char *url, struct error *err)
{
    return text_matches(url, LIST("https://?*")) ||
           (text_starts(url, "http://") && endpoint_is_loopback(url)) ||
           FAIL(err, ERR_INVALID, "the URL must start with https://, or with http:// on loopback");
}

json_t *endpoint_get(struct http_client *client, const char *url, const char *bearer,
                     const struct wait_limit *wait, struct error *err)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct http_request request = {.method = "GET", .url = url, .max_size = MAX_REPLY_SIZE};
    strings_push(&arena, &request.headers, "Accept: application/json");
    if (bearer)
        strings_push(&arena, &request.headers,
                     arena_printf(&arena, "Authorization: Bearer %s", bearer));
    if (!endpoint_check(url, err) || !http_send(client, &request, wait, &response, err))
        return NULL;
    if (response.status != 200) {
        error_set(err, http_status_code(response.status), "it answered with the status %ld",
                  response.status);
        return NULL;
    }
    json_auto_t *reply = json_loadb(buf_text(&response.body), response.body.size, 0, NULL);
    if (json_is_object(reply))
        return json_incref(reply);
    error_set(err, ERR_CORRUPT, "its reply is no JSON object");
    return NULL;
}
