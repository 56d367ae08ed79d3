#include "proto/bucket/aws_sources.h"

#include "common/file.h"
#include "common/proxy.h"
#include "common/text.h"
#include "proto/bucket/aws_settings.h"
#include "proto/bucket/xml.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define CONTAINER_HOST "http://169.254.170.2"
#define METADATA_HOST "http://169.254.169.254"
#define METADATA_HOST_IPV6 "http://[fd00:ec2::254]"

enum {
    MAX_REPLY_SIZE = 64 << 10,
    METADATA_TIMEOUT_MS = 1000,
};

struct search {
    struct http_client *client;
    struct aws_settings settings;
    const struct wait_limit *wait;
    struct arena *arena;
    struct aws_keys *keys;
    struct error *err;
};

static const char *variable(const struct search *search, const char *name)
{
    return aws_setting(&search->settings, name, NULL);
}

static const char *profile_key(const struct search *search, const char *key)
{
    return aws_setting(&search->settings, NULL, key);
}

/* A secret that was pasted, or read from a file, often ends in a newline. */
static const char *stripped(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    text = text_unmarked(text);
    text += strspn(text, " \t\r\n");
    size_t size = strlen(text);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    return size ? arena_copy(arena, text, size) : NULL;
}

/* Such as 2030-01-02T03:04:05Z, perhaps with a fraction, or with an offset for the Z. */
static bool parse_time(const char *text, int64_t *in_ms)
{
    struct tm time = {0};
    const char *zone = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!zone || !strptime(zone + strspn(zone, ".0123456789"), "%z", &time))
        return false;
    long offset = time.tm_gmtoff;
    *in_ms = ((int64_t)timegm(&time) - offset) * 1000;
    return true;
}

static bool take(const struct search *search, const char *id, const char *secret, const char *token,
                 const char *expiry)
{
    struct arena *arena = search->arena;
    struct aws_keys *keys = search->keys;
    keys->id = stripped(arena, id);
    keys->secret = stripped(arena, secret);
    keys->token = stripped(arena, token);
    if (!keys->id || !keys->secret)
        return FAIL(search->err, ERR_DENIED, "%s is missing",
                    keys->id ? "the secret access key" : "the access key's ID");
    if (strpbrk(keys->id, " \t\r\n"))
        return FAIL(search->err, ERR_DENIED, "the access key's ID holds white space");
    return !expiry || parse_time(expiry, &keys->expires_ms) ||
           FAIL(search->err, ERR_DENIED, "the time at which they expire is malformed");
}

static bool take_json(const struct search *search, const struct buf *text)
{
    json_t *reply = json_loadb(buf_text(text), text->size, 0, NULL);
    bool taken = reply ? take(search, json_string_value(json_object_get(reply, "AccessKeyId")),
                              json_string_value(json_object_get(reply, "SecretAccessKey")),
                              json_string_value(json_object_get(reply, "Token")),
                              json_string_value(json_object_get(reply, "Expiration")))
                       : FAIL(search->err, ERR_DENIED, "its reply is not JSON");
    json_decref(reply);
    return taken;
}

static bool read_token(const struct search *search, const char *path, const char **token)
{
    AUTO(buf) text = {0};
    if (*path != '/')
        return FAIL(search->err, ERR_INVALID, "the token's file needs an absolute path");
    if (!file_read_text(path, &text, search->err))
        return false;
    *token = stripped(search->arena, buf_text(&text));
    return *token || FAIL(search->err, ERR_DENIED, "%s is empty", path);
}

static bool ask(const struct search *search, struct http_request request,
                struct http_response *response)
{
    request.max_size = MAX_REPLY_SIZE;
    if (!http_send(search->client, &request, search->wait, response, search->err))
        return false;
    if (response->status == 200)
        return true;
    struct xml xml;
    const char *cause = xml_read(search->arena, buf_bytes(&response->body), &xml, NULL)
                            ? xml_error_text(search->arena, &xml)
                            : NULL;
    return FAIL(search->err, http_status_code(response->status), "it answered %ld%s%s",
                response->status, cause ? ", " : "", cause ? cause : "");
}

static bool assume_role(const struct search *search, const char *role, const char *token_file)
{
    struct arena *arena = search->arena;
    const char *url = NULL, *region = NULL, *token = NULL;
    const char *session =
        aws_setting(&search->settings, "AWS_ROLE_SESSION_NAME", "role_session_name");
    search->keys->source = "the web identity, through STS";
    if (!role)
        return FAIL(search->err, ERR_INVALID, "there is a token's file, but no AWS_ROLE_ARN");
    if (!aws_endpoint(&search->settings, "STS", &url, search->err) ||
        !aws_region(&search->settings, &region, search->err) ||
        !read_token(search, token_file, &token))
        return false;
    const char *form = arena_printf(
        arena,
        "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=%s&RoleSessionName=%s"
        "&WebIdentityToken=%s",
        http_escape(arena, role), http_escape(arena, session ? session : "cubby"),
        http_escape(arena, token));
    struct http_request request = {
        .method = "POST",
        .url = url ? url : aws_own_endpoint(arena, "sts", region),
        .headers = strings_from(arena, LIST("Content-Type: application/x-www-form-urlencoded")),
        .body = bytes_of(form),
    };
    AUTO(http_response) response = {0};
    struct xml xml;
    return ask(search, request, &response) &&
           xml_read(arena, buf_bytes(&response.body), &xml, search->err) &&
           take(search, xml_text(&xml, "/Credentials/AccessKeyId"),
                xml_text(&xml, "/Credentials/SecretAccessKey"),
                xml_text(&xml, "/Credentials/SessionToken"),
                xml_text(&xml, "/Credentials/Expiration"));
}

/* Each source returns true and leaves the keys empty if it is not set up. */

static bool from_variables(const struct search *search)
{
    const char *id = variable(search, "AWS_ACCESS_KEY_ID");
    const char *secret = variable(search, "AWS_SECRET_ACCESS_KEY");
    search->keys->source = "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    return (!id && !secret) ||
           take(search, id, secret, variable(search, "AWS_SESSION_TOKEN"), NULL);
}

static bool from_web_identity(const struct search *search)
{
    const char *file = variable(search, "AWS_WEB_IDENTITY_TOKEN_FILE");
    return !file ||
           assume_role(search, aws_setting(&search->settings, "AWS_ROLE_ARN", "role_arn"), file);
}

static bool from_profile(const struct search *search)
{
    const char *role = profile_key(search, "role_arn");
    const char *file = profile_key(search, "web_identity_token_file");
    const char *id = profile_key(search, "aws_access_key_id");
    const char *secret = profile_key(search, "aws_secret_access_key");
    search->keys->source =
        arena_printf(search->arena, "the profile '%s'", search->settings.profile);
    if (file)
        return assume_role(search, role, file);
    if (!role && (id || secret))
        return take(search, id, secret, profile_key(search, "aws_session_token"), NULL);
    for (const char *const *key = LIST("role_arn", "credential_process", "sso_session",
                                       "sso_start_url", "login_session");
         *key; key++)
        if (profile_key(search, *key))
            return FAIL(search->err, ERR_UNSUPPORTED,
                        "Cubby does not follow its %s; set the variables that 'aws configure "
                        "export-credentials --format env' prints",
                        *key);
    return true;
}

/* The token must not cross a network in the clear, so these are the addresses that AWS allows. */
static bool is_container_endpoint(struct arena *arena, const char *url)
{
    const char *origin = text_after(url, "http://");
    return !origin || proxy_is_loopback(arena, url) ||
           text_matches(arena_copy(arena, origin, strcspn(origin, "/")),
                        LIST("169.254.170.2", "169.254.170.2:*", "169.254.170.23",
                             "169.254.170.23:*", "[[]fd00:ec2::23]*"));
}

static bool from_container(const struct search *search)
{
    struct arena *arena = search->arena;
    const char *path = variable(search, "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = variable(search, "AWS_CONTAINER_CREDENTIALS_FULL_URI");
    const char *file = variable(search, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    const char *token = variable(search, "AWS_CONTAINER_AUTHORIZATION_TOKEN");
    if (!path && !full)
        return true;
    search->keys->source = "the container's endpoint";
    const char *url =
        path ? arena_printf(arena, CONTAINER_HOST "/%s", path + (*path == '/')) : full;
    if (!text_matches(url, LIST("http://*", "https://*")) || !is_container_endpoint(arena, url))
        return FAIL(search->err, ERR_INVALID,
                    "AWS_CONTAINER_CREDENTIALS_FULL_URI must be https://, or http:// to loopback "
                    "or to the address of ECS or EKS");
    if (file && !read_token(search, file, &token))
        return false;
    struct http_request request = {"GET", url, .no_proxy = text_starts(url, "http://")};
    if (token)
        strings_push(arena, &request.headers, arena_printf(arena, "Authorization: %s", token));
    AUTO(http_response) response = {0};
    return ask(search, request, &response) && take_json(search, &response.body);
}

static bool metadata_url(const struct search *search, const char **url)
{
    const char *name = "AWS_EC2_METADATA_SERVICE_ENDPOINT";
    const char *mode = aws_setting(&search->settings, "AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE",
                                   "ec2_metadata_service_endpoint_mode");
    if ((*url = aws_setting(&search->settings, name, "ec2_metadata_service_endpoint")))
        return aws_url(search->arena, name, url, search->err);
    *url = mode && strcasecmp(mode, "IPv6") == 0 ? METADATA_HOST_IPV6 : METADATA_HOST;
    return true;
}

/* Nothing says whether this is an instance, so silence and refusal mean that it is none. */
static bool from_instance(const struct search *search)
{
    struct arena *arena = search->arena;
    const char *disabled = variable(search, "AWS_EC2_METADATA_DISABLED"), *url = NULL;
    if (disabled && strcasecmp(disabled, "true") == 0)
        return true;
    search->keys->source = "the instance's metadata service";
    if (!metadata_url(search, &url))
        return false;
    const char *seconds =
        aws_setting(&search->settings, "AWS_METADATA_SERVICE_TIMEOUT", "metadata_service_timeout");
    long patience = seconds ? strtol(seconds, NULL, 10) : 0;
    struct wait_limit wait = *search->wait;
    wait.timeout_ms = patience > 0 && patience <= 3600 ? patience * 1000 : METADATA_TIMEOUT_MS;
    struct search probe = *search;
    probe.wait = &wait;

    AUTO(http_response) response = {0};
    struct http_request request = {
        "PUT", arena_printf(arena, "%s/latest/api/token", url),
        strings_from(arena, LIST("X-aws-ec2-metadata-token-ttl-seconds: 60")), .no_proxy = true};
    if (!ask(&probe, request, &response))
        return search->err->code != ERR_CANCELLED;
    const char *token =
        arena_printf(arena, "X-aws-ec2-metadata-token: %s", buf_text(&response.body));
    request = (struct http_request){
        "GET", arena_printf(arena, "%s/latest/meta-data/iam/security-credentials/", url),
        strings_from(arena, LIST(token)), .no_proxy = true};
    if (!ask(search, request, &response))
        return response.status == 404; /* The instance has no role. */
    const char *role = buf_text(&response.body);
    request.url = arena_printf(arena, "%s%.*s", request.url, (int)strcspn(role, "\r\n"), role);
    return ask(search, request, &response) && take_json(search, &response.body);
}

bool aws_sources_ask(struct http_client *client, const struct strings *env,
                     const struct wait_limit *wait, struct arena *arena, struct aws_keys *keys,
                     struct error *err)
{
    static bool (*const sources[])(const struct search *) = {
        from_variables, from_web_identity, from_profile, from_container, from_instance};
    struct error why = {0};
    struct search search = {client, {0}, wait, arena, keys, &why};
    *keys = (struct aws_keys){.source = "a profile"};
    bool well = aws_settings_read(&search.settings, arena, env, &why);
    for (size_t i = 0; well && !keys->id && i < COUNT(sources); i++)
        well = sources[i](&search);
    /* No failure here may look like a missing or damaged object. */
    bool passes = why.code == ERR_UNAVAILABLE || why.code == ERR_CANCELLED;
    return well || FAIL(err, passes ? why.code : ERR_DENIED, "credentials from %s: %s",
                        keys->source, why.message);
}
