#include "client/ctl/ctl.h"

#include "client/base/settings.h"
#include "client/ctl/catalog.h"
#include "client/ctl/print.h"
#include "common/file.h"
#include "common/proxy.h"
#include "common/url.h"
#include "proto/rpc/client.h"
#include "proto/wire/json.h"
#include "proto/wire/methods.h"

#include <unistd.h>

enum {
    /* The client's timeout suits a look-up, not a diff of large objects or a wide search. */
    LEAST_TIMEOUT_MS = 120 * 1000,
    DECISION_TIMEOUT_MS = 60 * 60 * 1000 /* Giving up would not stop it. */
};

bool ctl_connect(struct ctl *ctl, struct error *err)
{
    if (ctl->remote)
        return true;
    struct arena *arena = ctl->arena;
    struct settings settings = {0};
    struct strings env = strings_from(arena, (const char *const *)environ);
    settings_load(&settings, arena, &env, "/");
    if (settings.config.problems.count)
        return FAIL(err, ERR_INVALID, "%s", settings.config.problems.items[0]);
    if (!settings.remote)
        return FAIL(err, ERR_INVALID, "set CUBBY_REMOTE to grpc://HOST:PORT, or to a bucket");
    ctl->url = url_shown(arena, settings.remote);
    ctl->wait.timeout_ms = (int64_t)settings.remote_timeout_ms;
    struct remote_config config = {
        .url = settings.remote,
        .headers = settings_list(arena, settings.headers),
        .instance = settings.namespace,
        .token = settings.token,
        .oidc = settings.oidc,
        .id_token = settings.id_token,
        .proxy = proxy_choose(arena, &env, settings.remote),
        .env = remote_variables(arena, &env, settings.remote),
        .trust_keys = settings.trust_keys,
        .state_dir = settings.dir_is_public ? NULL : settings.dir,
        .read_only = settings.read_only,
    };
    return settings_file(arena, settings.sign_key, &config.sign_key, err) &&
           settings_file(arena, settings.tls_ca, &config.ca, err) &&
           settings_file(arena, settings.tls_cert, &config.certificate, err) &&
           settings_file(arena, settings.tls_key, &config.key, err) &&
           (ctl->remote = remote_open(&config, err));
}

void ctl_release(struct ctl *ctl)
{
    remote_close(ctl->remote);
}

void *ctl_call(struct ctl *ctl, const char *method, ProtobufCMessage *request,
               const ProtobufCMessageDescriptor *reply_type, struct arena *arena, struct error *err)
{
    if (!ctl_connect(ctl, err))
        return NULL;
    int64_t least_ms = text_equal(method, "Act") && !remote_bucket(ctl->remote)
                           ? DECISION_TIMEOUT_MS
                           : LEAST_TIMEOUT_MS;
    if (ctl->wait.timeout_ms < least_ms)
        ctl->wait.timeout_ms = least_ms;

    AUTO_FREE char *path = xprintf(TRUST_SERVICE "%s", method);
    struct rpc_unary call = {path, request, reply_type, 0};
    void *reply = remote_bucket(ctl->remote)
                      ? message_new(arena, reply_type)
                      : remote_call(ctl->remote, &call, &ctl->wait, arena, err);
    if (remote_bucket(ctl->remote) && !bucket_call(ctl, method, request, reply, err))
        reply = NULL;
    /* What the server hears of a file is its hash, so its errors cannot name the file. */
    const char *key = arguments_key(&ctl->args);
    if (!reply && err->code == ERR_NOT_FOUND && key && file_exists(key))
        error_prefix(err, "%s", key);
    return reply;
}

const Cubby__ShowResponse *ctl_find_entry(struct ctl *ctl, const Cubby__Selection *selection,
                                          struct arena *arena, struct error *err)
{
    Cubby__ShowRequest request = CUBBY__SHOW_REQUEST__INIT;
    request.target = selection->target;
    request.serial = selection->serial;
    if (!arguments_number(&ctl->args, "--skip", &request.skip, err))
        return NULL;
    const Cubby__ShowResponse *reply =
        ctl_call(ctl, "Show", &request.base, &cubby__show_response__descriptor, arena, err);
    if (!reply || (reply->entry && reply->entry->write))
        return reply;
    error_set(err, ERR_NOT_FOUND, "the server has no record of it");
    return NULL;
}

bool ctl_print_json(const struct ctl *ctl, const ProtobufCMessage *reply)
{
    if (ctl->json)
        print_json(message_to_json(reply));
    return ctl->json;
}
