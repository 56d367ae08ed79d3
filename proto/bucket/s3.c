/* A bucket of S3, or of a server that speaks its protocol. The object NAME has the key
 * PREFIX/NAMESPACE/NAME. */
#include "common/text.h"
#include "proto/bucket/download.h"
#include "proto/bucket/layout.h"
#include "proto/bucket/s3_client.h"
#include "proto/bucket/xml.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BINARY "Content-Type: application/octet-stream"

enum {
    PART_SIZE = 16 << 20,
    MAX_PARTS = 10 * 1000,
    MAX_PAGES = 2 * MAX_LISTED / 1000, /* A full page has 1,000 keys. */
    ABORT_TIMEOUT_MS = 2 * 1000,
    SERVER_BYTES_PER_MS =
        10 << 10, /* A server may be silent while it copies or joins, so slowly. */
};

struct s3 {
    struct s3_client client;
    const char *prefix; /* PREFIX/NAMESPACE */
};

static void s3_close(void *state)
{
    struct s3 *s3 = state;
    s3_client_release(&s3->client);
    free(s3);
}

static void *s3_open(const struct remote_config *config, struct error *err)
{
    struct s3 *s3 = xcalloc(1, sizeof *s3);
    struct arena *arena = &s3->client.arena;
    const char *namespace = layout_namespace(arena, config->instance, err);
    if (!namespace || !s3_client_open(&s3->client, config, err)) {
        s3_close(s3);
        return NULL;
    }
    const char *slash = strchr(config->url + strlen("s3://"), '/');
    s3->prefix = slash && slash[1] ? arena_printf(arena, "%s/%s", slash + 1, namespace) : namespace;
    return s3;
}

static const char *path_of(const struct bucket_op *op, struct arena *arena, const char *name)
{
    const struct s3 *s3 = op->state;
    const char *key = arena_printf(arena, "%s/%s", s3->prefix, name);
    return text_replace(arena, http_escape(arena, key), "%2F", "/");
}

static bool ask(const struct bucket_op *op, const struct s3_request *request,
                struct http_response *response)
{
    struct s3 *s3 = op->state;
    return s3_send(&s3->client, request, op->wait, response, op->err);
}

/* For a request that makes the server work through `size` bytes before it answers. */
static bool ask_patiently(const struct bucket_op *op, const struct s3_request *request,
                          uint64_t size)
{
    AUTO(http_response) response = {0};
    struct wait_limit wait = *op->wait;
    wait.timeout_ms += (int64_t)(size / SERVER_BYTES_PER_MS);
    struct xml xml;
    return ask(&(struct bucket_op){op->state, &wait, op->err}, request, &response) &&
           xml_read(&response.arena, buf_bytes(&response.body), &xml, op->err);
}

static bool s3_writes(const struct bucket_op *op, bool *writes)
{
    struct s3 *s3 = op->state;
    AUTO(arena) arena = {0};
    struct aws_keys keys;
    if (!aws_credentials_get(&s3->client.credentials, op->wait, &arena, &keys, op->err))
        return false;
    *writes = keys.id;
    return true;
}

static bool s3_get(const struct bucket_op *op, const struct object_get *get, struct object *object)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct strings headers = {0};
    if (get->truncates)
        strings_push(&arena, &headers,
                     arena_printf(&arena, "Range: bytes=0-%" PRIu64, get->max_size - 1));
    if (get->unless)
        strings_push(&arena, &headers, arena_printf(&arena, "If-None-Match: %s", get->unless));
    struct s3_request request = {"GET", path_of(op, &arena, get->name), .headers = headers.items,
                                 .max_size = get->max_size, .truncates = get->truncates};
    if (!ask(op, &request, &response))
        return false;
    const char *version =
        response.status == 304 ? get->unless : http_response_header(&response, "ETag");
    struct object got = {.modified_ms = http_response_modified_ms(&response),
                         .version = version ? xstrdup(version) : NULL};
    /* 416 says that an empty object has no such range. */
    if (response.status / 100 == 2) {
        got.data = response.body;
        response.body = (struct buf){0};
    }
    object_release(object);
    *object = got;
    return true;
}

static bool s3_put(const struct bucket_op *op, const struct object_put *put)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct s3_request request = {"PUT", path_of(op, &arena, put->name), .headers = LIST(BINARY),
                                 .body = put->data};
    if (put->if_absent)
        request.condition = "If-None-Match: *";
    else if (put->if_version)
        request.condition = arena_printf(&arena, "If-Match: %s", put->if_version);
    return ask(op, &request, &response);
}

static bool s3_remove(const struct bucket_op *op, const char *name)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    struct error why = {0};
    struct s3_request request = {"DELETE", .path = path_of(op, &arena, name)};
    return ask(&(struct bucket_op){op->state, op->wait, &why}, &request, &response) ||
           why.code == ERR_NOT_FOUND || FAIL(op->err, why.code, "%s", why.message);
}

static bool s3_get_blob(const struct bucket_op *op, const struct digest *blob,
                        const struct blob_sink *sink)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    AUTO(download) download = {sink, blob, .zstd = true};
    struct s3_request request = {"GET", path_of(op, &arena, layout_blob_name(&arena, blob)),
                                 .sink =
                                     &(struct http_sink){download_start, download_write, &download},
                                 .max_size = download_limit(&download)};
    return ask(op, &request, &response) &&
           (response.status == 200 ||
            FAIL(op->err, ERR_FAILED, "it answered %ld for a whole blob", response.status)) &&
           download_finish(&download, op->err);
}

/* A blob's packed size is known only at its end, so it is read one part at a time. */
struct upload {
    const struct bucket_op *op;
    const struct blob_source *source;
    void *blob;
    struct arena *arena;
    const char *path, *id_query;
    struct buf *part;
};

static bool read_part(const struct upload *upload)
{
    struct buf *part = upload->part;
    buf_clear(part);
    for (size_t got = BLOB_PIECE_SIZE; got == BLOB_PIECE_SIZE && part->size < PART_SIZE;) {
        if (!upload->source->read(upload->blob, buf_reserve(part, BLOB_PIECE_SIZE), BLOB_PIECE_SIZE,
                                  &got, upload->op->err))
            return false;
        buf_commit(part, got);
    }
    return true;
}

static bool start_parts(struct upload *upload)
{
    const struct bucket_op *op = upload->op;
    AUTO(http_response) response = {0};
    struct s3_request request = {"POST", upload->path, "uploads=", LIST(BINARY),
                                 .replies_in_xml = true};
    struct xml xml;
    if (!ask(op, &request, &response) ||
        !xml_read(&response.arena, buf_bytes(&response.body), &xml, op->err))
        return false;
    const char *id = xml_text(&xml, "/InitiateMultipartUploadResult/UploadId");
    if (id)
        upload->id_query =
            arena_printf(upload->arena, "uploadId=%s", http_escape(upload->arena, id));
    return id || FAIL(op->err, ERR_CORRUPT, "its reply names no upload");
}

/* Adds the part to `list`. */
static bool send_part(const struct upload *upload, unsigned number, struct buf *list)
{
    AUTO(arena) arena = {0};
    AUTO(http_response) response = {0};
    if (number > MAX_PARTS)
        return FAIL(upload->op->err, ERR_LIMIT, "a blob may have %d parts of %d MiB", MAX_PARTS,
                    PART_SIZE >> 20);
    struct s3_request request = {"PUT", upload->path,
                                 arena_printf(&arena, "partNumber=%u&%s", number, upload->id_query),
                                 .body = buf_bytes(upload->part)};
    if (!ask(upload->op, &request, &response))
        return false;
    const char *tag = http_response_header(&response, "ETag");
    if (tag)
        buf_printf(list, "<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>", number,
                   xml_escaped(&arena, tag));
    return tag || FAIL(upload->op->err, ERR_CORRUPT, "its reply to a part has no ETag");
}

static bool send_parts(const struct upload *upload, uint64_t size)
{
    AUTO(buf) list = {0};
    buf_add_text(&list, "<CompleteMultipartUpload>");
    for (unsigned number = 1; upload->part->size; number++)
        if (!send_part(upload, number, &list) || !read_part(upload))
            return false;
    buf_add_text(&list, "</CompleteMultipartUpload>");
    struct s3_request request = {"POST",
                                 upload->path,
                                 upload->id_query,
                                 LIST("Content-Type: application/xml"),
                                 .body = buf_bytes(&list),
                                 .replies_in_xml = true};
    return ask_patiently(upload->op, &request, size);
}

/* Parts cost money until they are aborted, so this is sent even for a cancelled upload. */
static void abort_parts(const struct upload *upload)
{
    AUTO(http_response) response = {0};
    struct bucket_op op = {upload->op->state, &(struct wait_limit){.timeout_ms = ABORT_TIMEOUT_MS},
                           &(struct error){0}};
    ask(&op, &(struct s3_request){"DELETE", upload->path, .query = upload->id_query}, &response);
}

static bool s3_put_blob(const struct bucket_op *op, const struct digest *blob,
                        const struct blob_source *source)
{
    AUTO(arena) arena = {0};
    AUTO(buf) part = {0};
    const char *name = layout_blob_name(&arena, blob);
    struct upload upload = {op,
                            source,
                            source->open(source->context, blob, true, op->err),
                            &arena,
                            path_of(op, &arena, name),
                            .part = &part};
    if (!upload.blob)
        return false;
    bool sent =
        read_part(&upload) &&
        (part.size < PART_SIZE ? s3_put(op, &(struct object_put){name, .data = buf_bytes(&part)})
                               : start_parts(&upload) && send_parts(&upload, blob->size));
    if (!sent && upload.id_query)
        abort_parts(&upload);
    source->close(upload.blob);
    return sent;
}

/* Gets one byte, because a refusal of HEAD has no body to say why. */
static bool look(const struct bucket_op *op, const char *name, struct object *object)
{
    return s3_get(op, &(struct object_get){name, .max_size = 1, .truncates = true}, object);
}

/* An object that is copied onto itself is new to a lifecycle rule. */
static bool copy_in_place(const struct bucket_op *op, const char *name, uint64_t size)
{
    const struct s3 *s3 = op->state;
    AUTO(arena) arena = {0};
    const char *path = path_of(op, &arena, name);
    const char *source = arena_printf(&arena, "x-amz-copy-source: /%s/%s", s3->client.bucket, path);
    struct s3_request request = {
        "PUT", path, .headers = LIST(BINARY, source, "x-amz-metadata-directive: REPLACE"),
        .replies_in_xml = true};
    return ask_patiently(op, &request, size);
}

static bool s3_find_blob(const struct bucket_op *op, const struct digest *blob, bool touch)
{
    AUTO(arena) arena = {0};
    AUTO(object) object = {0};
    const char *name = layout_blob_name(&arena, blob);
    struct error why = {0};
    if (touch && copy_in_place(&(struct bucket_op){op->state, op->wait, &why}, name, blob->size))
        return true;
    if (why.code == ERR_NOT_FOUND || why.code == ERR_UNAVAILABLE || why.code == ERR_CANCELLED)
        return FAIL(op->err, why.code, "%s", why.message);
    /* S3 copies nothing above 5 GiB, and a refusal may only mean that the blob is absent. A blob
     * that cannot be touched is put again once it has expired. */
    return look(op, name, &object);
}

/* libcurl before 8.10 cannot sign x-amz-copy-source-if-match, so a look comes first. At worst, an
 * object that has just been replaced is touched. */
static bool s3_touch(const struct bucket_op *op, const char *name, const char *version)
{
    AUTO(object) object = {0};
    if (version && !look(op, name, &object))
        return false;
    return text_equal(version, object.version)
               ? copy_in_place(op, name, 0)
               : FAIL(op->err, ERR_CONFLICT, "%s has changed", name);
}

/* Replaces `token` with that of the next page, or with NULL after the last. */
static bool list_page(const struct bucket_op *op, const char *word, char **token,
                      struct arena *arena, struct strings *names)
{
    const struct s3 *s3 = op->state;
    AUTO(arena) scratch = {0};
    AUTO(buf) query = {0};
    AUTO(http_response) response = {0};
    const char *prefix = arena_printf(&scratch, "%s/%s/", s3->prefix, word);
    if (*token)
        buf_printf(&query, "continuation-token=%s&", http_escape(&scratch, *token));
    buf_printf(&query, "list-type=2&prefix=%s", http_escape(&scratch, prefix));
    struct xml xml;
    if (!ask(op, &(struct s3_request){"GET", "", query.data, .replies_in_xml = true}, &response) ||
        !xml_read(&scratch, buf_bytes(&response.body), &xml, op->err))
        return false;
    EACH (element, &xml) {
        const char *hex = text_after(element->text, prefix);
        if (hex && text_equal(element->path, "/ListBucketResult/Contents/Key") &&
            !layout_add_name(arena, names, word, hex, op->err))
            return false;
    }
    const char *more = xml_text(&xml, "/ListBucketResult/IsTruncated");
    const char *next = xml_text(&xml, "/ListBucketResult/NextContinuationToken");
    bool ends = text_equal(more, "false");
    if (!ends && (!next || text_equal(next, *token)))
        return FAIL(op->err, ERR_CORRUPT, "its listing neither ends nor goes on");
    free(*token);
    *token = ends ? NULL : xstrdup(next);
    return true;
}

static bool s3_list(const struct bucket_op *op, const char *word, struct arena *arena,
                    struct strings *names)
{
    AUTO_FREE char *token = NULL;
    for (int page = 0; page < MAX_PAGES; page++) {
        if (!list_page(op, word, &token, arena, names))
            return false;
        if (!token)
            return true;
    }
    return FAIL(op->err, ERR_LIMIT, "its listing has more than %d pages", MAX_PAGES);
}

const struct bucket_kind s3_bucket = {
    .open = s3_open,
    .close = s3_close,
    .writes = s3_writes,
    .get = s3_get,
    .put = s3_put,
    .remove = s3_remove,
    .get_blob = s3_get_blob,
    .put_blob = s3_put_blob,
    .find_blob = s3_find_blob,
    .touch = s3_touch,
    .list = s3_list,
};
