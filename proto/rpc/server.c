/* The thread that waits for a call also runs its handler, so a call never changes threads. */
#include "proto/rpc/server.h"

#include "common/clock.h"
#include "common/resources.h"
#include "common/sync.h"
#include "proto/rpc/call.h"
#include "proto/rpc/client.h"

#include <limits.h>
#include <openssl/pem.h>
#include <stdlib.h>

enum {
    IDLE_CONNECTION_MS = 15 * 60 * 1000,
    HANDSHAKE_MS = 20 * 1000,
    KEEPALIVE_MS = 60 * 1000, /* Finds clients that vanished while their actions run. */
    MIN_PING_INTERVAL_MS = 5 * 1000,
    SPARE_STREAMS = 256,
};

struct rpc_server {
    struct rpc_server_config config;
    grpc_server *core;
    grpc_completion_queue *arrivals;
    int port;
    struct pool pool;
    struct peers peers;
    struct strangers strangers;

    pthread_mutex_t lock;
    struct rpc_server_load load;
    grpc_ssl_server_certificate_config *next_tls;
};

static bool admit(struct rpc_server *server)
{
    HOLD(&server->lock);
    bool full = server->load.calls >= server->config.max_calls;
    server->load.refused += full;
    server->load.calls += !full;
    return !full;
}

static bool next_call(struct rpc_server *server, struct rpc_call *call)
{
    grpc_call_details_init(&call->details);
    if (grpc_server_request_call(server->core, &call->call, &call->details, &call->headers,
                                 call->queue, server->arrivals, call) != GRPC_CALL_OK ||
        core_wait(server->arrivals, call, -1) != CORE_DONE)
        return false;
    rpc_call_begin(call);
    return true;
}

static void handle(struct rpc_server *server, struct rpc_call *call)
{
    if (!admit(server)) {
        /* Unlike sending a status, this cannot be held up by the client. */
        grpc_call_cancel_with_status(call->call, GRPC_STATUS_RESOURCE_EXHAUSTED,
                                     "the server has too many calls in progress (max_calls)", NULL);
        return;
    }
    server->config.handle(server->config.context, call);
    HOLD(&server->lock);
    server->load.calls--;
}

static void serve(void *context)
{
    struct rpc_server *server = context;
    grpc_completion_queue *queue = grpc_completion_queue_create_for_pluck(NULL);
    struct permit permit = {0};
    while (pool_await_turn(&server->pool, permit)) {
        AUTO(rpc_call) call = {.queue = queue,
                               .permit = &permit,
                               .peers = &server->peers,
                               .strangers = &server->strangers};
        if (!next_call(server, &call))
            break;
        permit = pool_begin_call(&server->pool);
        handle(server, &call);
    }
    core_destroy_queue(queue);
}

/* gRPC would find these faults at each handshake, and say so only in its own log. */
static bool check_tls(const struct rpc_tls *tls, struct error *err)
{
    const char *texts[] = {tls->certificate, tls->key,
                           tls->client_ca ? tls->client_ca : tls->certificate};
    BIO *inputs[COUNT(texts)];
    for (size_t i = 0; i < COUNT(texts); i++)
        inputs[i] = BIO_new_mem_buf(texts[i], -1);
    X509 *certificate = PEM_read_bio_X509(inputs[0], NULL, NULL, "");
    EVP_PKEY *key = PEM_read_bio_PrivateKey(inputs[1], NULL, NULL, "");
    X509 *authority = PEM_read_bio_X509(inputs[2], NULL, NULL, "");
    const char *problem = NULL;
    if (!certificate)
        problem = "the TLS certificate is not a PEM certificate";
    else if (!key)
        problem = "the TLS key is not a PEM key without a password";
    else if (!X509_check_private_key(certificate, key))
        problem = "the TLS key does not belong to the certificate";
    else if (!authority)
        problem = "the client CA is not a PEM certificate";
    X509_free(certificate);
    X509_free(authority);
    EVP_PKEY_free(key);
    for (size_t i = 0; i < COUNT(texts); i++)
        BIO_free(inputs[i]);
    return !problem || FAIL(err, ERR_INVALID, "%s", problem);
}

bool rpc_server_set_tls(struct rpc_server *server, const struct rpc_tls *tls, struct error *err)
{
    if (!check_tls(tls, err))
        return false;
    grpc_ssl_pem_key_cert_pair pair = {tls->key, tls->certificate};
    /* gRPC aborts without an authority, even where it asks no client for a certificate. */
    const char *authority = tls->client_ca ? tls->client_ca : tls->certificate;
    HOLD(&server->lock);
    grpc_ssl_server_certificate_config_destroy(server->next_tls);
    server->next_tls = grpc_ssl_server_certificate_config_create(authority, &pair, 1);
    return true;
}

static grpc_ssl_certificate_config_reload_status
fetch_tls(void *context, grpc_ssl_server_certificate_config **config)
{
    struct rpc_server *server = context;
    HOLD(&server->lock);
    *config = server->next_tls;
    server->next_tls = NULL;
    return *config ? GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_NEW
                   : GRPC_SSL_CERTIFICATE_CONFIG_RELOAD_UNCHANGED;
}

static grpc_server_credentials *make_credentials(struct rpc_server *server, struct error *err)
{
    const struct rpc_tls *tls = &server->config.tls;
    if (!tls->certificate)
        return grpc_insecure_server_credentials_create();
    if (!rpc_server_set_tls(server, tls, err))
        return NULL;
    return grpc_ssl_server_credentials_create_with_options(
        grpc_ssl_server_credentials_create_options_using_config_fetcher(
            tls->client_ca ? GRPC_SSL_REQUEST_CLIENT_CERTIFICATE_AND_VERIFY
                           : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE,
            fetch_tls, server));
}

static bool listen_on(struct rpc_server *server, struct error *err)
{
    grpc_server_credentials *credentials = make_credentials(server, err);
    if (!credentials)
        return false;
    server->port = grpc_server_add_http2_port(server->core, server->config.address, credentials);
    grpc_server_credentials_release(credentials);
    return server->port > 0 || FAIL(err, ERR_IO, "cannot listen on %s", server->config.address);
}

/* Each costs gRPC 12 KiB before a handler can refuse it. There is room for some beyond max_calls,
 * so that a client is told of that limit, and does not just wait. */
static int streams_for(size_t max_calls)
{
    return (int)(max_calls < INT_MAX - SPARE_STREAMS ? max_calls + SPARE_STREAMS : INT_MAX);
}

struct rpc_server *rpc_server_start(const struct rpc_server_config *config, struct error *err)
{
    core_start();
    /* The last resort, for what piles up before any handler sees it. Near the quota gRPC narrows
     * its windows, and beyond it ends calls of its own choice. */
    grpc_resource_quota *quota = grpc_resource_quota_create("server");
    grpc_resource_quota_resize(quota, resources_available().memory / 2);
    grpc_arg args[] = {
        {GRPC_ARG_POINTER, GRPC_ARG_RESOURCE_QUOTA,
         .value.pointer = {quota, grpc_resource_quota_arg_vtable()}},
        core_number_arg(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0),
        core_number_arg(GRPC_ARG_ALLOW_REUSEPORT, 0),
        core_number_arg(GRPC_ARG_ENABLE_CHANNELZ, 0),
        core_number_arg(GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, RPC_MAX_MESSAGE),
        core_number_arg(GRPC_ARG_MAX_CONCURRENT_STREAMS, streams_for(config->max_calls)),
        core_number_arg(GRPC_ARG_MAX_CONNECTION_IDLE_MS, IDLE_CONNECTION_MS),
        core_number_arg(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, HANDSHAKE_MS),
        core_number_arg(GRPC_ARG_KEEPALIVE_TIME_MS, KEEPALIVE_MS),
        core_number_arg(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1),
        core_number_arg(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                        MIN_PING_INTERVAL_MS),
    };
    struct rpc_server *server = xcalloc(1, sizeof *server);
    server->config = *config;
    server->core = grpc_server_create(&(grpc_channel_args){COUNT(args), args}, NULL);
    grpc_resource_quota_unref(quota);
    server->strangers.most_calls = (config->max_calls + 3) / 4;
    server->arrivals = grpc_completion_queue_create_for_pluck(NULL);
    grpc_server_register_completion_queue(server->core, server->arrivals, NULL);
    bool listening = listen_on(server, err);
    grpc_server_start(server->core);
    if (listening && peers_start(&server->peers, server->port, config->max_connections, err) &&
        pool_start(&server->pool, serve, server, err))
        return server;
    rpc_server_stop(server, 0);
    return NULL;
}

int rpc_server_port(const struct rpc_server *server)
{
    return server->port;
}

struct rpc_server_load rpc_server_load(struct rpc_server *server)
{
    HOLD(&server->lock);
    server->load.connections_refused = server->peers.refused;
    return server->load;
}

void rpc_server_stop(struct rpc_server *server, int64_t grace_ms)
{
    if (!server)
        return;
    grpc_server_shutdown_and_notify(server->core, server->arrivals, server);
    /* Waiting for gRPC instead would wait for idle clients to acknowledge the shutdown. */
    int64_t deadline = clock_steady_ms() + grace_ms;
    bool down = false;
    do
        down = core_wait(server->arrivals, server, 10) != CORE_PENDING;
    while (!down && rpc_server_load(server).calls && clock_steady_ms() < deadline);
    if (!down) {
        grpc_server_cancel_all_calls(server->core);
        core_wait(server->arrivals, server, -1);
    }

    pool_stop(&server->pool);
    peers_release(&server->peers);
    grpc_server_destroy(server->core);
    core_destroy_queue(server->arrivals);
    grpc_ssl_server_certificate_config_destroy(server->next_tls);
    free(server);
    grpc_shutdown();
}
