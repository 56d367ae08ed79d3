#include "proto/rpc/client.h"

#include "common/authorities.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/proxy.h"
#include "common/sync.h"
#include "common/text.h"
#include "proto/rpc/core.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    POLL_MS = 100,
    SLOWEST_BYTES_PER_MS = 256,
    MAX_TRAVEL_MS = 10 * 60 * 1000,
    MAX_BACKOFF_MS = 1000,
    /* gRPC resolves a name again only when a connection fails, and would never see a new node. */
    REBALANCE_MS = 30 * 1000,
};

struct connection {
    grpc_channel *current; /* NULL until it is used. */
    int64_t created_ms;
    bool suspect; /* A call has timed out: it may be dead without anyone having said so. */
};

struct rpc_channel {
    struct arena arena;
    const char *address;
    const char *proxy;         /* Its URL, or NULL. */
    const char *proxy_headers; /* For the request that opens a tunnel. May be NULL. */
    bool balanced;
    grpc_channel_credentials *credentials;
    VEC(grpc_metadata) headers;
    rpc_authorize_fn *authorize;
    void *authorize_context;

    pthread_mutex_t lock;
    struct connection connections[WAIT_PURPOSES];
};

static bool add_header(struct rpc_channel *channel, const char *header, struct error *err)
{
    char *name = arena_strdup(&channel->arena, header), *value = strchr(name, '=');
    if (!value)
        return FAIL(err, ERR_INVALID, "a header must be written NAME=VALUE");
    *value++ = '\0';
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    grpc_metadata item = {.key = grpc_slice_from_static_string(name),
                          .value = grpc_slice_from_static_string(value)};
    if (!grpc_header_key_is_legal(item.key) || text_starts(name, "grpc-"))
        return FAIL(err, ERR_INVALID, "a header's name may hold only letters, digits and \"._-\"");
    if (!grpc_header_nonbin_value_is_legal(item.value))
        return FAIL(err, ERR_INVALID, "the header '%s' may hold only printable ASCII", name);
    PUSH(&channel->arena, &channel->headers, item);
    return true;
}

/* gRPC would only fail each handshake. */
static bool check_pem(const char *text, const char *what, struct error *err)
{
    return !text || strstr(text, "-----BEGIN ") ||
           FAIL(err, ERR_INVALID, "the TLS %s is not in PEM format", what);
}

/* gRPC would fail with "empty address list", and never look for them again. */
static bool check_authorities(struct arena *arena, struct error *err)
{
    struct strings loose = {0};
    return authorities_bundle() || getenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH") ||
           getenv("GRPC_SYSTEM_SSL_ROOTS_DIR") ||
           (dir_list(arena, "/etc/ssl/certs", &loose, NULL) && loose.count) ||
           FAIL(err, ERR_INVALID,
                "this system has no certificate authorities to check the server with, as its "
                "package ca-certificates is missing");
}

/* The login is kept out of the URL. With an '@' in it, gRPC would go around the proxy. */
static bool use_proxy(struct rpc_channel *channel, const char *proxy, struct error *err)
{
    struct arena *arena = &channel->arena;
    const char *login = proxy_login(arena, proxy);
    if (login)
        channel->proxy_headers = arena_printf(arena, "Proxy-Authorization:Basic %s", login);
    return (channel->proxy = proxy_url(arena, proxy)) ||
           FAIL(err, ERR_INVALID,
                "the proxy %s is not http://HOST:PORT; set grpc_proxy to one that is, or list "
                "the server in no_proxy",
                proxy_address(arena, proxy));
}

static bool configure(struct rpc_channel *channel, const struct rpc_target *target,
                      struct error *err)
{
    const char *secure = text_after(target->url, "grpcs://");
    const char *address = secure ? secure : text_after(target->url, "grpc://");
    if (!address || !*address)
        return FAIL(err, ERR_INVALID, "'%s' is not grpc://HOST:PORT or grpcs://HOST:PORT",
                    target->url);
    if (!target->certificate != !target->key)
        return FAIL(err, ERR_INVALID, "a client certificate and its key go together");
    if (!check_pem(target->ca, "authority's certificate", err) ||
        !check_pem(target->certificate, "client certificate", err) ||
        !check_pem(target->key, "client key", err))
        return false;
    if ((secure && !target->ca && !check_authorities(&channel->arena, err)) ||
        (target->proxy && !use_proxy(channel, target->proxy, err)))
        return false;
    EACH (header, &target->headers)
        if (!add_header(channel, *header, err))
            return false;
    const char *resolver = !strchr(address, ',') ? "dns:///" : *address == '[' ? "ipv6:" : "ipv4:";
    channel->address = arena_printf(&channel->arena, "%s%s", resolver, address);
    channel->balanced = target->balanced;
    channel->authorize = target->authorize;
    channel->authorize_context = target->authorize_context;
    grpc_ssl_pem_key_cert_pair pair = {target->key, target->certificate};
    channel->credentials =
        secure ? grpc_ssl_credentials_create(target->ca, target->key ? &pair : NULL, NULL, NULL)
               : grpc_insecure_credentials_create();
    return true;
}

struct rpc_channel *rpc_channel_open(const struct rpc_target *target, struct error *err)
{
    core_start();
    struct rpc_channel *channel = xcalloc(1, sizeof *channel);
    if (configure(channel, target, err))
        return channel;
    rpc_channel_close(channel);
    return NULL;
}

void rpc_channel_close(struct rpc_channel *channel)
{
    if (!channel)
        return;
    for (size_t i = 0; i < COUNT(channel->connections); i++)
        if (channel->connections[i].current)
            grpc_channel_destroy(channel->connections[i].current);
    if (channel->credentials)
        grpc_channel_credentials_release(channel->credentials);
    arena_release(&channel->arena);
    free(channel);
    grpc_shutdown();
}

/* A failed channel reconnects only while some call polls it, and fails calls meanwhile. A new one
 * connects at once. Calls in flight keep the old one alive. */
static void refresh(const struct rpc_channel *channel, struct connection *connection)
{
    if (connection->current) {
        bool stale =
            connection->suspect ||
            (channel->balanced && clock_steady_ms() - connection->created_ms > REBALANCE_MS);
        if (!stale && grpc_channel_check_connectivity_state(connection->current, 0) !=
                          GRPC_CHANNEL_TRANSIENT_FAILURE)
            return;
        grpc_channel_destroy(connection->current);
    }
    grpc_arg args[] = {
        core_number_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, RPC_MAX_MESSAGE),
        core_number_arg(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, MAX_BACKOFF_MS),
        core_number_arg(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1),
        core_number_arg(GRPC_ARG_ENABLE_HTTP_PROXY, channel->proxy != NULL),
        {.type = GRPC_ARG_STRING,
         .key = GRPC_ARG_HTTP_PROXY,
         .value.string = (char *)(channel->proxy ? channel->proxy : "")},
        core_number_arg(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1),
        {.type = GRPC_ARG_STRING,
         .key = GRPC_ARG_LB_POLICY_NAME,
         .value.string = channel->balanced ? "round_robin" : "pick_first"},
        {.type = GRPC_ARG_STRING,
         .key = "grpc.http_connect_headers",
         .value.string = (char *)channel->proxy_headers},
    };
    size_t count = COUNT(args) - !channel->proxy_headers;
    connection->current = grpc_channel_create(channel->address, channel->credentials,
                                              &(grpc_channel_args){count, args});
    connection->created_ms = clock_steady_ms();
    connection->suspect = false;
}

struct rpc_stream_state {
    struct rpc_channel *channel;
    grpc_completion_queue *queue;
    grpc_call *call;
    bool opened, ended;
    int64_t polled_ms;    /* When the wait was last asked whether it is cancelled. */
    struct error gave_up; /* Why this side cancelled the call. */

    grpc_metadata *headers; /* To send: the channel's, and perhaps one of this call's. */
    size_t header_count;
    grpc_slice authorization;

    grpc_metadata_array initial, trailing;
    grpc_status_code code;
    grpc_slice details;
};

static void give_up(struct rpc_stream *stream, const struct error *why)
{
    struct rpc_stream_state *state = stream->state;
    if (!state->gave_up.code)
        state->gave_up = *why;
    grpc_call_cancel(state->call, NULL);
    HOLD(&state->channel->lock);
    struct connection *connections = state->channel->connections;
    for (size_t i = 0; i < WAIT_PURPOSES; i++)
        connections[i].suspect |= why->code == ERR_UNAVAILABLE;
    /* Megabytes of a download may be in the sender's buffers, and only hanging up keeps them off
     * the link. The connection ends with the last of its calls. */
    struct connection *downloads = &connections[WAIT_DOWNLOAD];
    if (stream->wait.purpose == WAIT_DOWNLOAD && downloads->current) {
        grpc_channel_destroy(downloads->current);
        downloads->current = NULL;
    }
}

static bool check_wanted(struct rpc_stream *stream, struct error *why)
{
    stream->state->polled_ms = clock_steady_ms();
    return !wait_is_cancelled(&stream->wait) || FAIL(why, ERR_CANCELLED, "the call was cancelled");
}

static bool await(struct rpc_stream *stream, void *tag, uint64_t size)
{
    struct rpc_stream_state *state = stream->state;
    const struct wait_limit *wait = &stream->wait;
    uint64_t travel = size / SLOWEST_BYTES_PER_MS;
    int64_t patience =
        wait->timeout_ms + (travel < MAX_TRAVEL_MS ? (int64_t)travel : MAX_TRAVEL_MS);
    struct error why = {0};
    for (int64_t deadline = clock_steady_ms() + patience; !why.code;) {
        enum core_outcome outcome = core_wait(state->queue, tag, POLL_MS);
        if (outcome != CORE_PENDING)
            return outcome == CORE_DONE;
        if (!check_wanted(stream, &why) || clock_steady_ms() < deadline)
            continue;
        if (stream->keep_waiting && stream->keep_waiting(stream->keep_waiting_context))
            deadline = clock_steady_ms() + patience;
        else
            error_set(&why, ERR_UNAVAILABLE, "no answer within %" PRId64 " ms", patience);
    }
    give_up(stream, &why);
    core_wait(state->queue, tag, -1);
    return false;
}

static bool run(struct rpc_stream *stream, grpc_op *ops, size_t count, uint64_t size)
{
    if (!stream->state->call)
        return false;
    /* Messages that keep coming leave no silence in which to ask. */
    struct error why = {0};
    if (clock_steady_ms() - stream->state->polled_ms >= POLL_MS && !check_wanted(stream, &why))
        give_up(stream, &why);
    return grpc_call_start_batch(stream->state->call, ops, count, ops, NULL) == GRPC_CALL_OK &&
           await(stream, ops, size);
}

static bool choose_headers(struct rpc_stream_state *state, const char *method,
                           const struct wait_limit *wait, struct error *err)
{
    struct rpc_channel *channel = state->channel;
    AUTO(buf) value = {0};
    if (channel->authorize &&
        !channel->authorize(channel->authorize_context, channel, method, wait, &value, err))
        return false;
    state->headers = xcalloc(channel->headers.count + 1, sizeof *state->headers);
    EACH (header, &channel->headers)
        state->headers[state->header_count++] = *header;
    if (!value.size)
        return true;
    state->authorization = grpc_slice_from_copied_string(value.data);
    state->headers[state->header_count++] = (grpc_metadata){
        .key = grpc_slice_from_static_string("authorization"), .value = state->authorization};
    return true;
}

void rpc_stream_start(struct rpc_stream *stream, struct rpc_channel *channel, const char *method,
                      const struct wait_limit *wait)
{
    struct rpc_stream_state *state = xcalloc(1, sizeof *state);
    *stream = (struct rpc_stream){.wait = *wait, .state = state};
    state->channel = channel;
    state->queue = grpc_completion_queue_create_for_pluck(NULL);
    stream->piece_size = wait_pace(wait, 0);
    state->details = state->authorization = grpc_empty_slice();
    struct error refusal = {0};
    if (!choose_headers(state, method, wait, &refusal)) {
        state->ended = true;
        state->gave_up = refusal;
        return;
    }
    HOLD(&channel->lock);
    struct connection *connection = &channel->connections[wait->purpose];
    refresh(channel, connection);
    state->call = grpc_channel_create_call(connection->current, NULL, GRPC_PROPAGATE_DEFAULTS,
                                           state->queue, grpc_slice_from_static_string(method),
                                           NULL, gpr_inf_future(GPR_CLOCK_MONOTONIC), NULL);
    grpc_op ops[] = {
        {.op = GRPC_OP_RECV_INITIAL_METADATA, .data.recv_initial_metadata = {&state->initial}},
        {.op = GRPC_OP_RECV_STATUS_ON_CLIENT,
         .data.recv_status_on_client = {&state->trailing, &state->code, &state->details, NULL}},
    };
    if (grpc_call_start_batch(state->call, ops, COUNT(ops), state, NULL) != GRPC_CALL_OK) {
        state->ended = true;
        error_set(&state->gave_up, ERR_IO, "gRPC refused to start a call");
    }
}

bool rpc_stream_send(struct rpc_stream *stream, const ProtobufCMessage *message, bool last)
{
    struct rpc_stream_state *state = stream->state;
    grpc_byte_buffer *buffer = core_pack(message);
    grpc_op ops[3] = {{.op = GRPC_OP_SEND_MESSAGE, .data.send_message = {buffer}}};
    size_t count = 1;
    if (!state->opened)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_INITIAL_METADATA,
                                 .data.send_initial_metadata = {
                                     .count = state->header_count,
                                     .metadata = state->headers,
                                 }};
    if (last)
        ops[count++] = (grpc_op){.op = GRPC_OP_SEND_CLOSE_FROM_CLIENT};
    state->opened = true;
    stream->piece_size = wait_pace(&stream->wait, grpc_byte_buffer_length(buffer));
    bool sent = run(stream, ops, count, grpc_byte_buffer_length(buffer));
    grpc_byte_buffer_destroy(buffer);
    return sent;
}

void *rpc_stream_receive(struct rpc_stream *stream, const ProtobufCMessageDescriptor *type,
                         uint64_t expected_size, struct arena *arena)
{
    grpc_byte_buffer *buffer = NULL;
    grpc_op op = {.op = GRPC_OP_RECV_MESSAGE, .data.recv_message = {&buffer}};
    run(stream, &op, 1, expected_size);
    if (!buffer)
        return NULL;
    struct error why = {0};
    grpc_slice whole;
    void *message = core_read(buffer, RPC_MAX_MESSAGE, &whole, &why)
                        ? core_unpack(whole, type, arena, &why)
                        : NULL;
    if (!message)
        give_up(stream, &why);
    return message;
}

bool rpc_stream_finish(struct rpc_stream *stream, struct error *err)
{
    struct rpc_stream_state *state = stream->state;
    if (!state->ended)
        await(stream, state, 0);
    state->ended = true;
    if (state->gave_up.code)
        return FAIL(err, state->gave_up.code, "%s", state->gave_up.message);
    AUTO(arena) arena = {0};
    return rpc_code_check((int)state->code, core_text(&arena, state->details), err);
}

void rpc_stream_release(struct rpc_stream *stream)
{
    struct rpc_stream_state *state = stream->state;
    if (!state)
        return;
    if (!state->ended) {
        grpc_call_cancel(state->call, NULL);
        core_wait(state->queue, state, -1);
    }
    grpc_metadata_array_destroy(&state->initial);
    grpc_metadata_array_destroy(&state->trailing);
    grpc_slice_unref(state->details);
    if (state->call)
        grpc_call_unref(state->call);
    grpc_slice_unref(state->authorization);
    free(state->headers);
    core_destroy_queue(state->queue);
    free_at(&stream->state);
}

void *rpc_call_unary(struct rpc_channel *channel, const struct rpc_unary *call,
                     const struct wait_limit *wait, struct arena *arena, struct error *err)
{
    AUTO(rpc_stream) stream = {0};
    rpc_stream_start(&stream, channel, call->method, wait);
    rpc_stream_send(&stream, call->request, true);
    uint64_t size = protobuf_c_message_get_packed_size(call->request) + call->reply_size;
    void *reply = rpc_stream_receive(&stream, call->reply_type, size, arena);
    if (!rpc_stream_finish(&stream, err))
        return NULL;
    if (!reply)
        error_set(err, ERR_IO, "the server sent no reply");
    return reply;
}
