/* A bucket in an HTTP cache with Bazel's layout. A blob is /cas/SHA256, as it is. An object is an
 * ActionResult under /ac/, because bazel-remote takes nothing else there, and encodes it anew. Its
 * bytes are the result's stdout, and its blobs are the output files, which bazel-remote keeps alive
 * with it.
 *
 * These servers ignore conditions on a PUT, so a GET comes first. That leaves a moment in which the
 * later of two writers wins. */
#include "common/text.h"
#include "common/url.h"
#include "proto/bucket/download.h"
#include "proto/bucket/layout.h"
#include "proto/http/client.h"
#include "proto/wire/message.h"

#include <inttypes.h>
#include <stdlib.h>

/* In the place of the result's worker. */
#define FORMAT "cubby-1"
#define REMOVED "cubby-1 removed"

enum {
    WRAPPER_ALLOWANCE = 4 << 20,
    MAX_CUT_SIZE = 64 << 20, /* Of an object whose start is wanted. */
};

struct cache {
    struct arena arena;
    struct http_client *client;
    const char *url, *namespace, *user, *password;
    struct strings headers;
    bool has_token;
};

static void cache_close(void *state)
{
    struct cache *cache = state;
    http_client_free(cache->client);
    arena_release(&cache->arena);
    free(cache);
}

static void read_password(struct cache *cache, const char *url)
{
    const char *start = strstr(url, "://") + strlen("://"), *end = strrchr(start, '@');
    if (!end)
        return;
    char *user = arena_copy(&cache->arena, start, (size_t)(end - start));
    char *colon = strchr(user, ':');
    if (colon) {
        *colon = '\0';
        cache->password = url_decoded(&cache->arena, colon + 1);
    }
    cache->user = url_decoded(&cache->arena, user);
}

static bool read_headers(struct cache *cache, const struct remote_config *config, struct error *err)
{
    struct arena *arena = &cache->arena;
    EACH (header, &config->headers) {
        size_t length = 0;
        while (text_is_word_char((*header)[length]) || (*header)[length] == '-' ||
               (*header)[length] == '.')
            length++;
        if (!length || (*header)[length] != '=')
            return FAIL(err, ERR_INVALID, "a header must be NAME=VALUE");
        strings_push(arena, &cache->headers,
                     arena_printf(arena, "%.*s: %s", (int)length, *header, *header + length + 1));
    }
    if (!(cache->has_token = config->token && *config->token))
        return true;
    strings_push(arena, &cache->headers,
                 arena_printf(arena, "Authorization: Bearer %s", config->token));
    return !cache->user ||
           FAIL(err, ERR_INVALID, "give a token or a password in the URL, not both");
}

static void *cache_open(const struct remote_config *config, struct error *err)
{
    struct cache *cache = xcalloc(1, sizeof *cache);
    struct arena *arena = &cache->arena;
    cache->url = arena_strdup(arena, url_shown(arena, config->url));
    read_password(cache, config->url);
    if (!(cache->namespace = layout_namespace(arena, config->instance, err)) ||
        !read_headers(cache, config, err)) {
        cache_close(cache);
        return NULL;
    }
    cache->client = http_client_new(
        &(struct http_config){config->ca, config->certificate, config->key, config->env});
    return cache;
}

static const char *object_url(const struct bucket_op *op, struct arena *arena, const char *name)
{
    const struct cache *cache = op->state;
    const char *key = arena_printf(arena, FORMAT " %s %s", cache->namespace, name);
    return arena_printf(arena, "%s/ac/%s", cache->url, digest_hex_of(bytes_of(key)).text);
}

static const char *blob_url(const struct bucket_op *op, struct arena *arena,
                            const struct digest *blob)
{
    const struct cache *cache = op->state;
    return arena_printf(arena, "%s/cas/%s", cache->url, digest_hex(blob).text);
}

/* The body of a refusal is not shown, since it may repeat the request's credentials. */
static bool ask(const struct bucket_op *op, struct http_request request,
                struct http_response *response)
{
    const struct cache *cache = op->state;
    request.headers = cache->headers;
    request.user = cache->user;
    request.password = cache->password;
    if (!http_send(cache->client, &request, op->wait, response, op->err))
        return false;
    long status = response->status;
    bool puts = text_equal(request.method, "PUT");
    const char *hint = status / 100 == 3 ? "; redirects are not followed, so give the final URL"
                       : status == 401   ? "; check the token, or the password in the URL"
                       : status == 413   ? "; the server limits the size of an upload"
                       : puts && (status == 404 || status == 405) ? "; it takes no uploads there"
                                                                  : "";
    if (status / 100 == 2)
        return true;
    bool no_such_path = puts && status == 404;
    error_set(op->err, no_such_path ? ERR_DENIED : http_status_code(status),
              "it answered %ld to a %s%s", status, request.method, hint);
    if (no_such_path || (status == 401 && (cache->user || cache->has_token)))
        op->err->detail = BUCKET_SETTINGS_WRONG;
    return false;
}

static bool cache_writes(const struct bucket_op *op, bool *writes)
{
    (void)op;
    *writes = true; /* Many take uploads from anyone, and only an upload would tell. */
    return true;
}

static bool cache_get(const struct bucket_op *op, const struct object_get *get,
                      struct object *object)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    uint64_t most = get->truncates && get->max_size < MAX_CUT_SIZE ? MAX_CUT_SIZE : get->max_size;
    struct http_request request = {"GET", object_url(op, &arena, get->name),
                                   .max_size = most + WRAPPER_ALLOWANCE};
    if (!ask(op, request, &response))
        return false;
    const Reapi__ActionResult *result =
        message_unpack(&arena, &reapi__action_result__descriptor, buf_bytes(&response.body), NULL);
    const char *format =
        result && result->execution_metadata ? result->execution_metadata->worker : "";
    if (text_equal(format, REMOVED))
        return FAIL(op->err, ERR_NOT_FOUND, "%s was removed", get->name);
    if (!result || !text_equal(format, FORMAT))
        return FAIL(op->err, ERR_CORRUPT, "what it has for %s is not an object of Cubby's",
                    get->name);
    struct bytes data = field_bytes(result->stdout_raw);
    if (data.size > most)
        return FAIL(op->err, ERR_LIMIT, "%s is larger than %" PRIu64 " bytes", get->name, most);
    /* bazel-remote gives no ETag, and nginx's can stay the same through a change. */
    object_release(object);
    object->version = xstrdup(digest_hex_of(data).text);
    object->modified_ms = http_response_modified_ms(&response);
    buf_add(&object->data, data.data, data.size < get->max_size ? data.size : get->max_size);
    return true;
}

static bool put_result(const struct bucket_op *op, const struct object_put *put, const char *format)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    Reapi__ExecutedActionMetadata metadata = REAPI__EXECUTED_ACTION_METADATA__INIT;
    Reapi__ActionResult result = REAPI__ACTION_RESULT__INIT;
    metadata.worker = (char *)format;
    result.execution_metadata = &metadata;
    result.stdout_raw = field_of(put->data);
    for (size_t i = 0; put->blobs && i < put->blobs->count; i++) {
        Reapi__OutputFile *file = message_new(&arena, &reapi__output_file__descriptor);
        file->path = field_of_text(arena_printf(&arena, "%zu", i));
        file->digest = reapi_digest_of(&arena, &put->blobs->items[i]);
        MESSAGE_ADD(&arena, &result, output_files, file);
    }
    struct http_request request = {"PUT", object_url(op, &arena, put->name),
                                   .body = message_bytes(&arena, &result.base)};
    return ask(op, request, &response);
}

/* Something that is no object counts as absent, so that it gets replaced. */
static bool check_conditions(const struct bucket_op *op, const struct object_put *put)
{
    AUTO(object) old = {0};
    struct error why = {0};
    bool exists =
        cache_get(&(struct bucket_op){op->state, op->wait, &why},
                  &(struct object_get){put->name, .max_size = 1, .truncates = true}, &old);
    if (!exists && why.code != ERR_NOT_FOUND && why.code != ERR_CORRUPT && why.code != ERR_LIMIT)
        return FAIL(op->err, why.code, "%s", why.message);
    if (put->if_absent)
        return !exists || FAIL(op->err, ERR_CONFLICT, "%s exists", put->name);
    return text_equal(old.version, put->if_version) ||
           FAIL(op->err, ERR_CONFLICT, "%s has changed", put->name);
}

static bool cache_put(const struct bucket_op *op, const struct object_put *put)
{
    return ((!put->if_absent && !put->if_version) || check_conditions(op, put)) &&
           put_result(op, put, FORMAT);
}

static bool cache_remove(const struct bucket_op *op, const char *name)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct error why = {0};
    struct http_request request = {"DELETE", .url = object_url(op, &arena, name)};
    if (ask(&(struct bucket_op){op->state, op->wait, &why}, request, &response) ||
        why.code == ERR_NOT_FOUND)
        return true;
    /* bazel-remote has no DELETE. */
    return response.status == 405 || response.status == 501
               ? put_result(op, &(struct object_put){.name = name}, REMOVED)
               : FAIL(op->err, why.code, "%s", why.message);
}

static bool cache_get_blob(const struct bucket_op *op, const struct digest *blob,
                           const struct blob_sink *sink)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    AUTO(download) download = {sink, blob, .zstd = false};
    struct http_request request = {
        "GET", blob_url(op, &arena, blob),
        .sink = &(struct http_sink){download_start, download_write, &download},
        .max_size = download_limit(&download)};
    return ask(op, request, &response) && download_finish(&download, op->err);
}

struct upload {
    const struct blob_source *source;
    const struct digest *digest;
    void *blob;
};

static void upload_release(struct upload *upload)
{
    if (upload->blob)
        upload->source->close(upload->blob);
}

static bool upload_start(void *context, struct error *err)
{
    struct upload *upload = context;
    upload_release(upload);
    upload->blob = upload->source->open(upload->source->context, upload->digest, false, err);
    return upload->blob;
}

static bool upload_read(void *context, char *out, size_t room, size_t *got, struct error *err)
{
    const struct upload *upload = context;
    return upload->source->read(upload->blob, out, room, got, err);
}

static bool cache_put_blob(const struct bucket_op *op, const struct digest *blob,
                           const struct blob_source *source)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    AUTO(upload) upload = {source, blob, NULL};
    struct http_request request = {
        "PUT", blob_url(op, &arena, blob),
        .source = &(struct http_source){upload_start, upload_read, &upload, blob->size}};
    return ask(op, request, &response);
}

/* To bazel-remote, which evicts what was used least recently, the question is a touch. */
static bool cache_find_blob(const struct bucket_op *op, const struct digest *blob, bool touch)
{
    (void)touch;
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    return ask(op, (struct http_request){"HEAD", .url = blob_url(op, &arena, blob)}, &response);
}

const struct bucket_kind http_bucket = {
    .open = cache_open,
    .close = cache_close,
    .writes = cache_writes,
    .get = cache_get,
    .put = cache_put,
    .remove = cache_remove,
    .get_blob = cache_get_blob,
    .put_blob = cache_put_blob,
    .find_blob = cache_find_blob,
};
