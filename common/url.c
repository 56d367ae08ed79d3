#include "common/url.h"

#include "common/path.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_port(const char *text)
{
    char *end = NULL;
    long port = isdigit((unsigned char)*text) ? strtol(text, &end, 10) : 0;
    return port >= 1 && port <= 65535 && !*end;
}

static bool has_dot_part(struct arena *arena, const char *path)
{
    struct strings parts = strings_split(arena, path, '/');
    return strings_have(&parts, ".") || strings_have(&parts, "..");
}

/* Each of these takes what follows "://", and returns it in its one spelling. */

static const char *parse_grpc(struct arena *arena, const char *text, struct error *err)
{
    char *address = arena_copy(arena, text, strlen(text) - text_ends(text, "/"));
    const char *colon = strrchr(address, ':');
    if (colon && colon != address && is_port(colon + 1) && !strpbrk(address, " \t/@"))
        return address;
    error_set(err, ERR_INVALID, "expected HOST:PORT, such as grpc://cache.example:9092");
    return NULL;
}

static const char *parse_s3(struct arena *arena, const char *text, struct error *err)
{
    size_t length = strcspn(text, "/"), valid = 0;
    while (text_is_word_char(text[valid]) || text[valid] == '.' || text[valid] == '-')
        valid++;
    if (!length || valid != length || !isalnum((unsigned char)*text))
        error_set(err, ERR_INVALID,
                  "expected s3://BUCKET/PREFIX, with letters, digits, '.' and '-' in the bucket's "
                  "name; a server's address goes in AWS_ENDPOINT_URL, and keys in AWS_* variables");
    else if (strpbrk(text, "?#"))
        error_set(err, ERR_INVALID, "s3:// takes no options; set AWS_REGION or AWS_ENDPOINT_URL");
    else if (has_dot_part(arena, text))
        error_set(err, ERR_INVALID, "the prefix must not have '.' or '..' as a part");
    else
        return path_tidy(arena, text);
    return NULL;
}

static bool is_host_and_port(const char *text)
{
    const char *end = *text == '[' ? strchr(text, ']') : NULL;
    const char *colon = strchrnul(end ? end : text, ':');
    return colon != text && (end ? colon == end + 1 : !strpbrk(text, "[]")) &&
           (!*colon || is_port(colon + 1));
}

static const char *parse_http(struct arena *arena, const char *text, struct error *err)
{
    const char *at_sign = strrchr(text, '@'), *host = at_sign ? at_sign + 1 : text;
    size_t length = strlen(text);
    while (length && text[length - 1] == '/')
        length--;
    if (strcspn(text, "/") < (size_t)(host - text))
        error_set(err, ERR_INVALID, "write '/' in a password as %%2F, and '@' in a path as %%40");
    else if (!is_host_and_port(arena_copy(arena, host, strcspn(host, "/"))))
        error_set(err, ERR_INVALID, "expected a host, such as https://cache.example/cubby");
    else if (strpbrk(host, " \t?#"))
        error_set(err, ERR_INVALID, "the URL must have no space, '?' or '#' after the password");
    else
        return arena_copy(arena, text, length);
    return NULL;
}

static const char *parse_file(struct arena *arena, const char *text, struct error *err)
{
    if (text_starts(text, "localhost/"))
        text = strchr(text, '/');
    if (*text == '/')
        return path_tidy(arena, text);
    error_set(err, ERR_INVALID,
              "expected an absolute path, and so three slashes, such as file:///mnt/cache");
    return NULL;
}

bool url_parse(struct arena *arena, const char *text, const char **url, struct error *err)
{
    static const struct {
        const char *name;
        const char *(*parse)(struct arena *arena, const char *text, struct error *err);
    } schemes[] = {{"grpc", parse_grpc}, {"grpcs", parse_grpc}, {"s3", parse_s3},
                   {"http", parse_http}, {"https", parse_http}, {"file", parse_file}};
    for (const char *at = text; *at; at++)
        if (iscntrl((unsigned char)*at))
            return FAIL(err, ERR_INVALID, "the URL holds a control character");
    if (text_matches(text, LIST("/*", "./*", "../*", "~/*", "file:/[!/]*")))
        return FAIL(err, ERR_INVALID, "write a folder as file:///FOLDER, with its absolute path");
    const char *mark = strstr(text, "://");
    const char *scheme = mark ? arena_copy(arena, text, (size_t)(mark - text)) : "grpc";
    for (size_t i = 0; i < COUNT(schemes); i++) {
        if (strcasecmp(scheme, schemes[i].name) != 0)
            continue;
        const char *rest = schemes[i].parse(arena, mark ? mark + strlen("://") : text, err);
        if (rest)
            *url = arena_printf(arena, "%s://%s", schemes[i].name, rest);
        return rest;
    }
    return FAIL(err, ERR_INVALID,
                "the scheme must be grpc://, grpcs://, s3://, http://, https:// or file://");
}

static const char *without_user(struct arena *arena, const char *url)
{
    const char *at_sign = strrchr(url, '@');
    if (!at_sign)
        return url;
    const char *bucket = text_after(url, "s3://");
    if (bucket && bucket[strcspn(bucket, ":@/")] == '/')
        return url; /* The '@' is in its prefix. */
    const char *mark = strstr(url, "://");
    int kept = mark && mark < at_sign ? (int)(mark + strlen("://") - url) : 0;
    return arena_printf(arena, "%.*s%s", kept, url, at_sign + 1);
}

const char *url_shown(struct arena *arena, const char *url)
{
    if (!url || text_starts(url, "file://"))
        return url;
    const char *shown = without_user(arena, url), *query = strchr(shown, '?');
    return query ? arena_printf(arena, "%.*s?...", (int)(query - shown), shown) : shown;
}

const char *url_decoded(struct arena *arena, const char *text)
{
    char *decoded = arena_strdup(arena, text), *out = decoded;
    while (*text) {
        bool is_code = *text == '%' && isxdigit((unsigned char)text[1]) &&
                       isxdigit((unsigned char)text[2]) && !text_starts(text, "%00");
        *out++ = (char)(is_code ? strtol((char[]){text[1], text[2], '\0'}, NULL, 16) : *text);
        text += is_code ? strlen("%XX") : 1;
    }
    *out = '\0';
    return decoded;
}
