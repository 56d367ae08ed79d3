#include "client/daemon/daemon.h"

#include "client/base/build.h"
#include "client/daemon/daemon_start.h"
#include "client/daemon/daemon_wait.h"
#include "common/file.h"
#include "common/proxy.h"
#include "proto/wire/frame.h"
#include "proto/wire/release.h"
#include "proto/wire/remote_config.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    INLINE_LIMIT = 256 * 1024,
    /* A call's first request is a local one, so a frozen daemon costs only the short wait. */
    LOCAL_WAIT_MS = DAEMON_SILENCE_MS,
    TRANSFER_WAIT_MS = 10 * 60 * 1000,
    EXECUTION_WAIT_MS = 4 * 3600 * 1000,
};

static int patience(const Local__Request *request)
{
    switch (request->call_case) {
    case LOCAL__REQUEST__CALL_GET:
        return request->get->shared ? TRANSFER_WAIT_MS : LOCAL_WAIT_MS;
    case LOCAL__REQUEST__CALL_FINISH:
    case LOCAL__REQUEST__CALL_STATUS:
        return LOCAL_WAIT_MS;
    case LOCAL__REQUEST__CALL_EXECUTE:
    case LOCAL__REQUEST__CALL_EXPORT_PACK:
    case LOCAL__REQUEST__CALL_IMPORT_PACK:
        return EXECUTION_WAIT_MS;
    case LOCAL__REQUEST__CALL_STOP:
        return request->stop_timeout_ms < INT32_MAX - TRANSFER_WAIT_MS
                   ? (int)request->stop_timeout_ms + TRANSFER_WAIT_MS
                   : INT32_MAX;
    default:
        return TRANSFER_WAIT_MS;
    }
}

static bool is_for_store(const Local__Request *request)
{
    Local__Request__CallCase kind = request->call_case;
    return kind == LOCAL__REQUEST__CALL_PUT || kind == LOCAL__REQUEST__CALL_STORE ||
           kind == LOCAL__REQUEST__CALL_STORE_ALL || kind == LOCAL__REQUEST__CALL_FETCH;
}

static char *text_field(const char *text)
{
    return (char *)(text ? text : "");
}

static char *file_field(const struct call *call, const char *path)
{
    AUTO(buf) text = {0};
    return path && call->settings.remote && file_read(path, &text, NULL)
               ? arena_strdup(call->arena, buf_text(&text))
               : text_field(NULL);
}

static Local__Session *session_of(const struct call *call)
{
    const struct settings *settings = &call->settings;
    Local__Session *session = message_new(call->arena, &local__session__descriptor);
    struct strings headers = settings_list(call->arena, settings->headers);
    session->version = text_field(release_own().version);
    session->remote = text_field(settings->remote);
    session->token = text_field(settings->token);
    session->oidc = settings->oidc;
    session->id_token = text_field(settings->id_token);
    session->instance = text_field(settings->namespace);
    session->headers = (char **)headers.items;
    session->n_headers = headers.count;
    session->ca = file_field(call, settings->tls_ca);
    session->certificate = file_field(call, settings->tls_cert);
    session->certificate_key = file_field(call, settings->tls_key);
    session->proxy = text_field(proxy_choose(call->arena, &call->command.env, settings->remote));
    struct strings variables = remote_variables(call->arena, &call->command.env, settings->remote);
    session->variables = (char **)variables.items;
    session->n_variables = variables.count;
    session->sign_key = file_field(call, settings->sign_key);
    if (settings->sign_key && settings->remote && !*session->sign_key)
        session->sign_key = "\n"; /* An empty file is a fault, and not the lack of a key. */
    session->trust_keys = text_field(settings->trust_keys);
    session->platform = text_field(settings->platform);
    session->max_size = settings->max_size;
    session->idle_ms = settings->idle_ms;
    session->idle_is_default = config_is_default(&settings->config, "idle_timeout");
    session->remote_timeout_ms = settings->remote_timeout_ms;
    session->fetch_grace_ms = settings->fetch_grace_ms ? settings->fetch_grace_ms : 1;
    session->read_only = settings->read_only;
    session->require_worker = settings->require == REQUIRE_WORKER;
    return session;
}

static bool exchange(struct daemon *daemon, int fd, const Local__Request *request, int passed,
                     Local__Reply **reply, struct error *err)
{
    if (!frame_send(fd, &request->base, passed, err))
        return false;
    /* The daemon has answered on this connection before, so it will read this too. */
    if (request->call_case == LOCAL__REQUEST__CALL_FINISH && !request->session)
        return (*reply = message_new(daemon->call->arena, &local__reply__descriptor));
    if (daemon->finds_build && !daemon->build)
        daemon->build = build_of(daemon->call);
    if (!daemon_await(daemon->call, fd, patience(request), err))
        return false;
    AUTO(buf) body = {0};
    return frame_receive(fd, &body, NULL, err) &&
           (*reply = message_unpack(daemon->call->arena, &local__reply__descriptor,
                                    buf_bytes(&body), err));
}

/* A daemon that is about to exit may accept a connection and drop it, so a new one gets two
 * tries. */
static bool connect_and_exchange(struct daemon *daemon, int *fd, Local__Request *request,
                                 int passed, Local__Reply **reply, struct error *err)
{
    request->session = session_of(daemon->call);
    request->session->after_others = daemon->after_others;
    for (int tries = 2; tries--;) {
        close_at(fd);
        if (!daemon_connect(daemon->call, daemon->may_start, fd, err))
            return false;
        if (exchange(daemon, *fd, request, passed, reply, err))
            return true;
        if (err->code != ERR_UNAVAILABLE || passed >= 0)
            break;
    }
    return false;
}

bool daemon_ask(struct daemon *daemon, Local__Request *request, int passed, Local__Reply **reply,
                struct error *err)
{
    struct arena *arena = daemon->call->arena;
    if (daemon->substitute) {
        Local__Reply *answer = message_new(arena, &local__reply__descriptor);
        if (reply)
            *reply = answer;
        return daemon->substitute(daemon->context, request, passed, answer, err);
    }
    pthread_mutex_lock(&daemon->lock);
    struct error problem = daemon->lost;
    request->overspent_ms = daemon->overspent_ms;
    int fd = daemon->idle.count ? daemon->idle.items[--daemon->idle.count] : -1;
    pthread_mutex_unlock(&daemon->lock);

    Local__Reply *answer = NULL;
    bool answered =
        !problem.code &&
        (fd >= 0 ? exchange(daemon, fd, request, passed, &answer, &problem)
                 : connect_and_exchange(daemon, &fd, request, passed, &answer, &problem));
    pthread_mutex_lock(&daemon->lock);
    if (answered)
        PUSH(arena, &daemon->idle, fd);
    else if (problem.code != ERR_CANCELLED)
        daemon->lost = problem;
    daemon->wants_replays |= answered && answer->wants_replays;
    if (answered && answer->error_code && is_for_store(request))
        daemon->store_trouble = field_text(arena, answer->error_message);
    if (answered && answer->warning.len)
        daemon->remote_trouble = field_text(arena, answer->warning);
    if (answered && answer->too_slow.len && !daemon->too_slow)
        daemon->too_slow = field_text(arena, answer->too_slow);
    /* Each reply adds to what its request named, so look-ups side by side count once. */
    if (answered && answer->overspent_ms > daemon->overspent_ms)
        daemon->overspent_ms = answer->overspent_ms;
    pthread_mutex_unlock(&daemon->lock);

    if (!answered) {
        close_at(&fd);
        return FAIL(err, problem.code, "%s", problem.message);
    }
    if (answer->error_code)
        return FAIL(err, (enum error_code)answer->error_code, "%.*s",
                    (int)answer->error_message.len, field_bytes(answer->error_message).data);
    if (reply)
        *reply = answer;
    return true;
}

bool daemon_tell(struct daemon *daemon, Local__Request__CallCase kind, Local__Reply **reply,
                 struct error *err)
{
    Local__Empty empty = LOCAL__EMPTY__INIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = kind;
    request.status = &empty; /* All such kinds share this member of the union. */
    return daemon_ask(daemon, &request, -1, reply, err);
}

static ProtobufCBinaryData key_field(struct arena *arena, const struct digest *key)
{
    return local_blob_of(arena, key)->hash;
}

Local__Entry *daemon_get(struct daemon *daemon, const struct digest *key, bool shared)
{
    Local__Get get = LOCAL__GET__INIT;
    get.key = key_field(daemon->call->arena, key);
    get.shared = shared && daemon->call->settings.remote;
    get.inline_limit = INLINE_LIMIT;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_GET;
    request.get = &get;
    Local__Reply *reply = NULL;
    return daemon_ask(daemon, &request, -1, &reply, NULL) ? reply->entry : NULL;
}

Local__Put *daemon_put_message(struct arena *arena, const struct digest *key, Local__Entry *entry)
{
    Local__Put *put = message_new(arena, &local__put__descriptor);
    put->key = key_field(arena, key);
    put->entry = entry;
    return put;
}

bool daemon_put(struct daemon *daemon, const struct digest *key, Local__Entry *entry,
                struct error *err)
{
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_PUT;
    request.put = daemon_put_message(daemon->call->arena, key, entry);
    return daemon_ask(daemon, &request, -1, NULL, err);
}

Local__Entry *daemon_entry(struct arena *arena, Local__Kind kind, struct bytes body)
{
    Local__Entry *entry = message_new(arena, &local__entry__descriptor);
    entry->kind = kind;
    entry->body = field_of(body);
    return entry;
}

bool daemon_fetch(struct daemon *daemon, Local__Blob *blob, int fd, struct error *err)
{
    if (!blob)
        return FAIL(err, ERR_CORRUPT, "a file has no contents");
    if (blob->inlined || !blob->size)
        return fd_write_all(fd, field_bytes(blob->data), err);
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_FETCH;
    request.fetch = blob;
    return daemon_ask(daemon, &request, fd, NULL, err);
}

bool daemon_read(struct daemon *daemon, Local__Blob *blob, struct buf *out, struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("blob", MFD_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot make a file in memory");
    return daemon_fetch(daemon, blob, fd, err) && lseek(fd, 0, SEEK_SET) == 0 &&
           fd_read_all(fd, out, err);
}

static Local__Blob *inlined(struct arena *arena, struct bytes data)
{
    struct digest digest = digest_of(data);
    Local__Blob *blob = local_blob_of(arena, &digest);
    blob->inlined = true;
    blob->data = field_of(arena_bytes(arena, data));
    return blob;
}

static bool store_fd(struct daemon *daemon, int fd, Local__Blob **blob, struct error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        return FAIL_ERRNO(err, "cannot read an output");
    if (status.st_size <= INLINE_LIMIT) {
        AUTO(buf) data = {0};
        return fd_read_all(fd, &data, err) &&
               (*blob = inlined(daemon->call->arena, buf_bytes(&data)));
    }
    struct digest digest;
    if (!digest_of_fd(fd, &digest, err))
        return false;
    Local__Request request = LOCAL__REQUEST__INIT;
    request.call_case = LOCAL__REQUEST__CALL_STORE;
    request.store = *blob = local_blob_of(daemon->call->arena, &digest);
    return daemon_ask(daemon, &request, fd, NULL, err);
}

bool daemon_store_bytes(struct daemon *daemon, struct bytes data, Local__Blob **blob,
                        struct error *err)
{
    AUTO_CLOSE int fd = memfd_create("blob", MFD_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot make a file in memory");
    return fd_write_all(fd, data, err) && store_fd(daemon, fd, blob, err);
}

bool daemon_store_file(struct daemon *daemon, const char *path, Local__Blob **blob,
                       struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 ? store_fd(daemon, fd, blob, err) : FAIL_ERRNO(err, "cannot open %s", path);
}

void daemon_release(struct daemon *daemon)
{
    EACH (fd, &daemon->idle)
        close_at(fd);
    daemon->idle.count = 0;
}
