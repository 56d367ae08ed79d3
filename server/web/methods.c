#include "server/web/methods.h"

#include "common/path.h"
#include "common/text.h"
#include "proto/wire/json.h"
#include "server/admin/admin.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Well below the number of connections, which leaves some for /healthz and /metrics. */
    MAX_BUSY = 32,
    MAX_FILE_NAME = 100,
    DOWNLOAD_BLOCK = 64 << 10,
};

/* The others are for local daemons, or answer with bytes. */
#define JSON_METHODS                                                                               \
    LIST("Act", "Entries", "Fetches", "GetReport", "Log", "Overview", "Reports", "Show")

static bool enter(struct admin_call *call, const struct service *service, const char *name,
                  struct error *err)
{
    return (call->trust = trust_of(service->trust_set,
                                   namespaces_enter(service->namespaces, call->caller, name, err)));
}

static struct admin_call admin_call_of(struct http_request *request)
{
    return (struct admin_call){.executor = request->http->service->executor,
                               .arena = &request->arena,
                               .caller = &request->caller,
                               .peer = http_peer(request)};
}

static bool run(struct http *http, const struct admin_method *method, struct admin_call *call,
                struct error *err)
{
    call->reply = message_new(call->arena, method->reply);
    bool done = ++http->busy <= MAX_BUSY
                    ? method->handle(call, err)
                    : FAIL(err, ERR_LIMIT, "too many requests are running; try again");
    http->busy--;
    return done;
}

static void *read_request(struct http_request *request, const struct admin_method *method,
                          struct error *err)
{
    struct bytes body = request->body.size ? buf_bytes(&request->body) : bytes_of("{}");
    json_error_t why;
    json_t *object = json_loadb(body.data, body.size, JSON_REJECT_DUPLICATES, &why);
    if (!object) {
        error_set(err, ERR_INVALID, "the body is not JSON: %s", why.text);
        return NULL;
    }
    void *message = message_from_json(&request->arena, method->request, object, err);
    json_decref(object);
    return message;
}

static const char *namespace_of(struct arena *arena, const ProtobufCMessage *message)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "instance_name");
    return field_text(arena, *(const ProtobufCBinaryData *)((const char *)message + field->offset));
}

/* The log's events come packed. Here they are objects, each with its hash. */
static json_t *log_to_json(struct arena *arena, const Cubby__LogResponse *page)
{
    json_t *events = json_array();
    for (size_t i = 0; i < page->n_events; i++) {
        struct bytes packed = field_bytes(page->events[i]);
        struct digest digest = digest_of(packed);
        const ProtobufCMessage *event =
            message_unpack(arena, &cubby__event__descriptor, packed, NULL);
        json_t *item = event ? message_to_json(event) : json_object();
        json_object_set_new(item, "hash", json_string(digest_hex(&digest).text));
        json_array_append_new(events, item);
    }
    return json_pack("{s:o, s:I}", "events", events, "next", (json_int_t)page->next);
}

bool methods_call(struct http_request *request, const char *name, struct error *err)
{
    const struct admin_method *method = admin_method_named(name);
    if (!method || !text_matches(name, JSON_METHODS))
        return FAIL(err, ERR_NOT_FOUND, "there is no method '%s'", name);
    struct admin_call call = admin_call_of(request);
    if (!(call.message = read_request(request, method, err)) ||
        !enter(&call, request->http->service, namespace_of(call.arena, call.message), err) ||
        !run(request->http, method, &call, err))
        return false;
    http_reply_json(request, MHD_HTTP_OK,
                    method->reply == &cubby__log_response__descriptor
                        ? log_to_json(call.arena, call.reply)
                        : message_to_json(call.reply));
    return true;
}

/* One piece is in memory at a time. The rest is borrowed from the request, which lasts until the
 * answer has been sent. */
struct download {
    struct http *http;
    struct admin_call call;
    Cubby__EvidenceRequest request;
    struct arena piece_arena;
    const Cubby__EvidenceResponse *piece;
};

static bool load_piece(struct download *download, uint64_t offset, struct error *err)
{
    arena_release(&download->piece_arena);
    download->call.arena = &download->piece_arena;
    download->call.message = &download->request;
    download->request.offset = offset;
    bool loaded = run(download->http, admin_method_named("Evidence"), &download->call, err);
    download->piece = download->call.reply;
    return loaded;
}

static ssize_t read_download(void *context, uint64_t offset, char *out, size_t room)
{
    struct download *download = context;
    if (offset - download->request.offset >= download->piece->data.len &&
        (!load_piece(download, offset, NULL) || !download->piece->data.len))
        return MHD_CONTENT_READER_END_WITH_ERROR;
    size_t skipped = offset - download->request.offset, size = download->piece->data.len - skipped;
    size = size < room ? size : room;
    memcpy(out, download->piece->data.data + skipped, size);
    return (ssize_t)size;
}

static void free_download(void *context)
{
    struct download *download = context;
    arena_release(&download->piece_arena);
    free(download);
}

static const char *attachment_header(struct arena *arena, const char *wanted)
{
    char *name = arena_printf(arena, "%.*s", MAX_FILE_NAME, path_base(wanted));
    for (char *at = name; *at; at++)
        if (!text_is_word_char(*at) && (at == name || !strchr(".-+", *at)))
            *at = '_';
    return arena_printf(arena, "attachment; filename=\"%s\"", *name ? name : "evidence");
}

bool methods_download(struct http_request *request, const char *hash, struct error *err)
{
    struct download *download = xmalloc(sizeof *download);
    *download = (struct download){.http = request->http,
                                  .call = admin_call_of(request),
                                  .request = CUBBY__EVIDENCE_REQUEST__INIT};
    download->request.hash = arena_strdup(&request->arena, hash);
    struct MHD_Response *response = NULL;
    if (!enter(&download->call, request->http->service, http_parameter(request, "instance_name"),
               err) ||
        !load_piece(download, 0, err) ||
        !((response = MHD_create_response_from_callback(download->piece->size, DOWNLOAD_BLOCK,
                                                        read_download, download, free_download)) ||
          FAIL(err, ERR_IO, "cannot start the download"))) {
        free_download(download);
        return false;
    }
    http_respond(request, MHD_HTTP_OK, "application/octet-stream", response);
    http_add_header(request, "Content-Disposition",
                    attachment_header(&request->arena, http_parameter(request, "name")));
    return true;
}
