#include "proto/bucket/s3_client.h"

#include "common/file.h"
#include "common/text.h"
#include "proto/bucket/aws_settings.h"
#include "proto/bucket/xml.h"

#include <string.h>

#define DEFAULT_REGION "us-east-1"

enum {
    MAX_TRIES = 3,
    MAX_XML_SIZE = 4 << 20,
};

/* The errors that mean something else than their status says, or that have a cure. */
static const struct known_error {
    const char *name;
    enum error_code code;
    const char *cure;
    bool blames_keys, passes;
} known_errors[] = {
    {"NoSuchBucket", ERR_INVALID, .cure = "make the bucket, or correct its name"},
    {"NoSuchUpload", .code = ERR_FAILED},
    {"InvalidAccessKeyId", ERR_DENIED, .blames_keys = true},
    {"SignatureDoesNotMatch", ERR_DENIED, .blames_keys = true},
    {"ExpiredToken", ERR_DENIED, .blames_keys = true},
    {"InvalidToken", ERR_DENIED, .blames_keys = true},
    {"InvalidTokenId", ERR_DENIED, .blames_keys = true},
    {"TokenRefreshRequired", ERR_DENIED, .blames_keys = true},
    {"RequestTimeTooSkewed", ERR_DENIED, .cure = "set this machine's clock"},
    {"PreconditionFailed", .code = ERR_CONFLICT},
    {"ConditionalRequestConflict", .code = ERR_CONFLICT},
    {"NotImplemented", .code = ERR_UNSUPPORTED},
    {"EntityTooLarge", .code = ERR_LIMIT},
    {"RequestTimeout", ERR_UNAVAILABLE, .passes = true},
    {"InternalError", ERR_UNAVAILABLE, .passes = true},
    {"SlowDown", ERR_UNAVAILABLE, .passes = true},
    {0},
};

/* One try of a request. */
struct attempt {
    struct s3_client *client;
    const struct s3_request *request;
    struct http_response *response;
    struct arena *arena;
    struct aws_keys keys;
    const char *region;
    bool conditional;
    bool again; /* Another try may end otherwise. */
};

static bool choose_style(struct s3_client *client, const struct aws_settings *settings,
                         struct error *err)
{
    const char *style = aws_setting(settings, "AWS_S3_ADDRESSING_STYLE", "s3.addressing_style");
    if (style && !text_matches(style, LIST("auto", "path", "virtual")))
        return FAIL(err, ERR_INVALID, "the addressing style must be auto, path or virtual");
    /* AWS's certificates cover one more label, and most other servers have no names for buckets. */
    bool is_label =
        !client->bucket[strspn(client->bucket, "abcdefghijklmnopqrstuvwxyz0123456789-")];
    client->in_host = text_equal(style, "virtual") ||
                      (!text_equal(style, "path") && !client->endpoint && is_label);
    return true;
}

static bool read_authorities(const struct aws_settings *settings, struct buf *text,
                             struct error *err)
{
    const char *path = aws_setting(settings, "AWS_CA_BUNDLE", "ca_bundle");
    if (path && *path != '/')
        return FAIL(err, ERR_INVALID, "the profile's ca_bundle needs an absolute path");
    struct error why = {0};
    return !path || file_read_text(path, text, &why) ||
           FAIL(err, ERR_INVALID, "AWS_CA_BUNDLE: %s", why.message);
}

bool s3_client_open(struct s3_client *client, const struct remote_config *config, struct error *err)
{
    struct arena *arena = &client->arena;
    const char *bucket = config->url + strlen("s3://"), *region = NULL;
    client->bucket = arena_copy(arena, bucket, strcspn(bucket, "/"));
    EACH (variable, &config->env)
        strings_push(arena, &client->env, arena_strdup(arena, *variable));
    struct aws_settings settings;
    AUTO(buf) bundle = {0};
    if (!aws_settings_read(&settings, arena, &client->env, err) ||
        !aws_region(&settings, &region, err) ||
        !aws_endpoint(&settings, "S3", &client->endpoint, err) ||
        !choose_style(client, &settings, err) ||
        (!config->ca && !read_authorities(&settings, &bundle, err)))
        return false;
    client->region = region;
    client->region_is_set = region;
    client->http = http_client_new(&(struct http_config){
        config->ca ? config->ca : bundle.data, config->certificate, config->key, client->env});
    client->credentials = (struct aws_credentials){client->http, .env = &client->env};
    return true;
}

void s3_client_release(struct s3_client *client)
{
    aws_credentials_release(&client->credentials);
    http_client_free(client->http);
    arena_release(&client->arena);
}

const char *s3_bucket_url(const struct s3_client *client, struct arena *arena)
{
    const char *url =
        client->endpoint ? client->endpoint : aws_own_endpoint(arena, "s3", client->region);
    const char *host = strstr(url, "://") + strlen("://");
    return client->in_host
               ? arena_printf(arena, "%.*s%s.%s", (int)(host - url), url, client->bucket, host)
               : arena_printf(arena, "%s/%s", url, client->bucket);
}

static struct http_request prepare(struct attempt *attempt)
{
    const struct s3_request *request = attempt->request;
    const struct aws_keys *keys = &attempt->keys;
    struct arena *arena = attempt->arena;
    const char *region = attempt->client->region;
    attempt->region = region ? region : DEFAULT_REGION;
    attempt->conditional = request->condition && !attempt->client->lacks_conditions;
    struct http_request http = {
        .method = request->method,
        .url =
            arena_printf(arena, "%s/%s%s%s", s3_bucket_url(attempt->client, arena), request->path,
                         request->query ? "?" : "", request->query ? request->query : ""),
        .body = request->body,
        .sink = request->sink,
        .max_size = request->replies_in_xml ? MAX_XML_SIZE : request->max_size,
        .truncates = request->truncates,
    };
    if (request->headers)
        http.headers = strings_from(arena, request->headers);
    if (attempt->conditional)
        strings_push(arena, &http.headers, request->condition);
    if (!keys->id)
        return http;
    http.user = keys->id;
    http.password = keys->secret;
    http.sigv4 = arena_printf(arena, "aws:amz:%s:s3", attempt->region);
    strings_push(
        arena, &http.headers,
        arena_printf(arena, "x-amz-content-sha256: %s", digest_hex_of(request->body).text));
    if (keys->token)
        strings_push(arena, &http.headers,
                     arena_printf(arena, "x-amz-security-token: %s", keys->token));
    return http;
}

/* The bucket's region, if the request failed for naming another. */
static const char *other_region(const struct attempt *attempt, const struct xml *xml)
{
    long status = attempt->response->status;
    const char *region = http_response_header(attempt->response, "x-amz-bucket-region");
    if (!region)
        region = xml_text(xml, "/Error/Region");
    return (status / 100 == 3 || status == 400) && region && aws_is_region(region) &&
                   !text_equal(region, attempt->region)
               ? region
               : NULL;
}

static bool fail_for_region(struct attempt *attempt, const char *region, struct error *err)
{
    struct s3_client *client = attempt->client;
    attempt->again = !client->region_is_set;
    /* It is learnt once, so that a server cannot fill the arena with names. */
    if (attempt->again && !client->region)
        client->region = arena_strdup(&client->arena, region);
    return FAIL(err, ERR_INVALID, "the bucket is in the region %s, not in %s; set AWS_REGION=%s",
                region, attempt->region, region);
}

static enum error_code code_of(const struct attempt *attempt, const struct xml *xml)
{
    const struct s3_request *request = attempt->request;
    const char *message = xml_text(xml, "/Error/Message");
    long status = attempt->response->status;
    /* To its own account's users, AWS says which permission is lacking. */
    if (text_equal(xml_text(xml, "/Error/Code"), "AccessDenied") && *request->path &&
        text_equal(request->method, "GET") && !(message && strstr(message, "s3:GetObject")))
        return ERR_NOT_FOUND;
    if (attempt->conditional && (status == 404 || status == 409 || status == 412))
        return ERR_CONFLICT;
    if (status == 404 && !*request->path)
        return ERR_INVALID;
    return status == 501 ? ERR_UNSUPPORTED : http_status_code(status);
}

static bool judge(struct attempt *attempt, struct error *err)
{
    struct s3_client *client = attempt->client;
    long status = attempt->response->status;
    bool succeeds = status / 100 == 2 || status == 304 || status == 416;
    if (succeeds && !attempt->request->replies_in_xml)
        return true;
    struct xml xml;
    (void)!xml_read(attempt->arena, buf_bytes(&attempt->response->body), &xml, NULL);
    const char *name = xml_text(&xml, "/Error/Code"), *region = other_region(attempt, &xml);
    if (succeeds && !name)
        return true;
    if (region)
        return fail_for_region(attempt, region, err);

    const struct known_error *known = known_errors;
    while (known->name && !text_equal(known->name, name))
        known++;
    enum error_code code = known->name ? known->code : code_of(attempt, &xml);
    AUTO(buf) text = {0};
    buf_printf(&text, "it answered %ld", status);
    if (name)
        buf_printf(&text, ", %s", xml_error_text(attempt->arena, &xml));
    if (known->cure)
        buf_printf(&text, " (%s)", known->cure);
    else if (code == ERR_DENIED && attempt->keys.id)
        buf_printf(&text, " (with credentials from %s)", attempt->keys.source);
    else if (code == ERR_DENIED)
        buf_add_text(&text, " (no AWS credentials were found)");

    if (known->blames_keys)
        aws_credentials_doubt(&client->credentials, &attempt->keys);
    bool lacks_conditions = code == ERR_UNSUPPORTED && attempt->conditional;
    if (lacks_conditions)
        client->lacks_conditions = true;
    /* http_send() has already tried a 5xx again. */
    attempt->again = known->blames_keys || lacks_conditions || (known->passes && status < 500);
    return FAIL(err, code, "%s", text.data);
}

bool s3_send(struct s3_client *client, const struct s3_request *request,
             const struct wait_limit *wait, struct http_response *response, struct error *err)
{
    AUTO(arena) arena = {0};
    for (int try = 1;; try++) {
        struct attempt attempt = {client, request, response, .arena = &arena};
        if (!aws_credentials_get(&client->credentials, wait, &arena, &attempt.keys, err))
            return false;
        struct http_request http = prepare(&attempt);
        if (!http_send(client->http, &http, wait, response, err))
            return false;
        if (judge(&attempt, err))
            return true;
        if (!attempt.again || try == MAX_TRIES)
            return false;
    }
}
