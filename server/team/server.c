#include "server/team/server.h"

#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "server/audit/auditor.h"
#include "server/cache/prewarm.h"
#include "server/core/lock.h"
#include "server/core/signals.h"
#include "server/team/housekeeping.h"
#include "server/team/uploader.h"
#include "server/web/http.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>

enum {
    DRAIN_POLL_MS = 20,
    /* After the last action, its client still has outputs to fetch. */
    QUIET_MS = 250,
    MAX_LINGER_MS = 2000,
    CALL_GRACE_MS = 5000,
};

struct server {
    struct arena arena;
    const struct settings *settings;
    struct address grpc_address, http_address;
    int dir_fd, signal_fd;
    struct metrics metrics;
    struct access access;
    struct namespaces namespaces;
    struct trust_set trust_set;
    struct executor executor;
    struct service service;
    struct rpc_server *rpc;
    struct http http;
    struct prewarm prewarm;
    struct auditor auditor;
    struct housekeeping housekeeping;
    struct uploader uploader;
};

static void server_release(struct server *server)
{
    prewarm_release(&server->prewarm);
    http_release(&server->http);
    rpc_server_stop(server->rpc, CALL_GRACE_MS);
    auditor_release(&server->auditor);
    uploader_release(&server->uploader);
    housekeeping_release(&server->housekeeping);
    executor_release(&server->executor);
    namespaces_release(&server->namespaces);
    trust_set_release(&server->trust_set);
    service_release(&server->service);
    access_release(&server->access);
    close_at(&server->dir_fd);
    close_at(&server->signal_fd);
    arena_release(&server->arena);
}

static bool read_address(struct server *server, struct address *address, const char *flag,
                         const char *text, struct error *err)
{
    const struct settings *settings = server->settings;
    if (!address_parse(address, &server->arena, text, err))
        return FAIL_IN(err, "%s", flag);
    if (!address->is_loopback && !settings_restrict_access(settings) &&
        !settings->allow_unauthenticated)
        return FAIL(
            err, ERR_DENIED,
            "%s %s is beyond loopback, and nobody is authenticated; add --tokens FILE, or "
            "--allow-unauthenticated if all who can reach it may write results and run code",
            flag, text);
    return address_check_free(address, err);
}

static bool read_tls(struct arena *arena, const struct settings *settings, struct rpc_tls *tls,
                     struct error *err)
{
    return settings_file(arena, settings->tls_cert, &tls->certificate, err) &&
           settings_file(arena, settings->tls_key, &tls->key, err) &&
           settings_file(arena, settings->tls_client_ca, &tls->client_ca, err);
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static bool start(struct server *server, struct error *err)
{
    const struct settings *settings = server->settings;
    struct service *service = &server->service;
    struct arena *arena = &server->arena;
    struct rpc_server_config rpc = {.address = settings->listen,
                                    .max_calls = settings->max_calls,
                                    .max_connections = settings->max_connections,
                                    .handle = service_handle,
                                    .context = service};
    *service = (struct service){.settings = settings,
                                .access = &server->access,
                                .namespaces = &server->namespaces,
                                .trust_set = &server->trust_set,
                                .executor = &server->executor,
                                .metrics = &server->metrics};
    service_start(service, arena);
    allow_many_descriptors();
    if (!read_address(server, &server->grpc_address, "--listen", settings->listen, err) ||
        (settings->http &&
         !read_address(server, &server->http_address, "--http", settings->http, err)) ||
        !read_tls(arena, settings, &rpc.tls, err) ||
        !signals_open(&server->signal_fd, err) || /* Before any thread starts. */
        !access_open(&server->access, settings, err) ||
        !lock_open(settings->dir, &server->dir_fd, err) ||
        !lock_try(settings->dir, server->dir_fd, err) ||
        !namespaces_open(&server->namespaces, arena, settings, &server->metrics, err) ||
        !trust_set_open(&server->trust_set, arena, settings, &server->namespaces, err) ||
        !executor_start(&server->executor, arena, settings, &server->metrics, err) ||
        !auditor_start(&server->auditor, &server->trust_set, &server->executor, err) ||
        !housekeeping_start(&server->housekeeping, &server->trust_set, &server->executor, err) ||
        !uploader_start(&server->uploader, &server->trust_set, err) ||
        !prewarm_start(&server->prewarm, &server->namespaces, settings->seed, err) ||
        !(server->rpc = rpc_server_start(&rpc, err)))
        return false;
    server->http = (struct http){.service = service, .rpc = server->rpc};
    return !settings->http || http_start(&server->http, &server->http_address, &rpc.tls, err);
}

static void announce(struct server *server)
{
    const struct settings *settings = server->settings;
    struct arena *arena = &server->arena;
    if (!server->grpc_address.is_loopback && (settings->tokens || settings->oidc_rules) &&
        !settings->tls_cert)
        LOG_WARN("tokens_without_tls", "advice", "set --tls-cert, or put a TLS proxy in front");
    LOG_INFO("listening", "address",
             arena_printf(arena, "%s:%d", server->grpc_address.host, rpc_server_port(server->rpc)),
             "http",
             settings->http
                 ? arena_printf(arena, "%s:%d", server->http_address.host, server->http.port)
                 : "",
             "runs_actions_on", executor_backend_name(&server->executor), "version", CUBBY_VERSION);
}

static bool reload(struct server *server, const struct strings *arguments, struct error *err)
{
    AUTO(arena) arena = {0};
    struct settings fresh = {0};
    struct rpc_tls tls;
    access_reload(&server->access);
    if (!settings_read(&fresh, &arena, arguments, err) || !read_tls(&arena, &fresh, &tls, err))
        return false;
    if (!fresh.tls_cert != !server->settings->tls_cert ||
        !fresh.tls_client_ca != !server->settings->tls_client_ca ||
        !fresh.tokens != !server->settings->tokens ||
        !fresh.oidc_rules != !server->settings->oidc_rules)
        return FAIL(err, ERR_UNSUPPORTED,
                    "turning TLS or authentication on or off needs a restart");
    if (!text_equal(fresh.anonymous_read, server->settings->anonymous_read))
        return FAIL(err, ERR_UNSUPPORTED, "a change of anonymous_read needs a restart");
    return (!tls.certificate || rpc_server_set_tls(server->rpc, &tls, err)) &&
           http_set_tls(&server->http, &tls, err) &&
           namespaces_set_quotas(&server->namespaces, &fresh, err) &&
           prewarm_start(&server->prewarm, &server->namespaces, fresh.seed, err);
}

/* False at the deadline, or on a second signal to stop. */
static bool pause_until(struct server *server, int64_t deadline)
{
    struct pollfd signals = {server->signal_fd, POLLIN, 0};
    return clock_steady_ms() < deadline &&
           (poll(&signals, 1, DRAIN_POLL_MS) <= 0 || signals_read(server->signal_fd) == SIGHUP);
}

/* The cache goes on serving, because running actions and their clients need it. */
static void drain(struct server *server)
{
    struct service *service = &server->service;
    struct scheduler *scheduler = server->executor.scheduler;
    service->draining = true;
    auditor_release(&server->auditor);
    if (scheduler)
        scheduler_drain(scheduler);
    LOG_INFO("draining");
    if (!scheduler)
        return;
    int64_t deadline = clock_steady_ms() + (int64_t)server->settings->drain_timeout;
    bool had_work = false;
    for (struct scheduler_load load;
         load = scheduler_load(scheduler), load.running || load.queued;) {
        had_work = true;
        if (!pause_until(server, deadline))
            break;
    }
    scheduler_cancel_all(scheduler);
    if (!had_work)
        return;
    service->last_call_ms = clock_steady_ms();
    deadline = clock_steady_ms() + MAX_LINGER_MS;
    while (clock_steady_ms() - service->last_call_ms < QUIET_MS && pause_until(server, deadline)) {
    }
}

bool server_run(const struct settings *settings, const struct strings *arguments, struct error *err)
{
    AUTO(server) server = {.settings = settings, .dir_fd = -1, .signal_fd = -1};
    if (!start(&server, err))
        return false;
    announce(&server);
    while (signals_read(server.signal_fd) == SIGHUP) {
        struct error cause = {0};
        if (reload(&server, arguments, &cause))
            LOG_INFO("reloaded");
        else
            LOG_ERROR("reload_failed", "cause", cause.message);
    }
    drain(&server);
    return true;
}
