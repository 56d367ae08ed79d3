#include "client/ctl/connect.h"

#include "client/settings.h"

#include <unistd.h>

bool connection_open(struct connection *connection, struct arena *arena, struct error *err)
{
    struct settings settings = {0};
    struct strings env = strings_from(arena, (const char *const *)environ);
    settings_load(&settings, arena, &env, "/");
    if (settings.config.problems.count)
        return FAIL(err, ERR_INVALID, "%s", settings.config.problems.items[0]);
    if (!settings.remote)
        return FAIL(err, ERR_INVALID, "set CUBBY_REMOTE to grpc://HOST:PORT");
    *connection = (struct connection){settings.remote, settings.namespace,
                                      .wait.timeout_ms = (int64_t)settings.remote_timeout_ms};
    struct remote_config config = {
        .target = {.url = settings.remote, .headers = settings_list(arena, settings.headers)},
        .instance = settings.namespace,
        .token = settings.token,
        .plain_downloads = true,
    };
    return settings_file(arena, settings.tls_ca, &config.target.ca, err) &&
           settings_file(arena, settings.tls_cert, &config.target.certificate, err) &&
           settings_file(arena, settings.tls_key, &config.target.key, err) &&
           (connection->remote = remote_open(&config, err));
}

void connection_release(struct connection *connection)
{
    remote_close(connection->remote);
    connection->remote = NULL;
}
