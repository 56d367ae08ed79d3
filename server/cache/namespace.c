#include "server/cache/namespace.h"

#include "common/proxy.h"
#include "common/text.h"
#include "common/tokens.h"
#include "proto/rpc/client.h"

#include <string.h>
#include <unistd.h>

struct quota {
    const char *name;
    uint64_t size;
};

struct quotas {
    struct quota *items;
    size_t count, capacity;
};

static bool read_quota(struct arena *arena, const char *item, struct quota *quota,
                       struct error *err)
{
    static const struct setting size = {
        .name = "quota", .type = SETTING_SIZE, .offset = offsetof(struct quota, size)};
    const char *equals = strchrnul(item, '=');
    quota->name = arena_copy(arena, item, (size_t)(equals - item));
    if (!namespace_name_check(quota->name, err))
        return FAIL_IN(err, "--namespaces: '%s'", item);
    struct config config;
    config_start(&config, arena, &size, 1, quota);
    return (!*equals || config_set(&config, "quota", equals + 1, "--namespaces", err)) &&
           (quota->size || FAIL(err, ERR_INVALID, "--namespaces: a quota cannot be 0"));
}

static bool read_quotas(struct arena *arena, const struct settings *settings, struct quotas *quotas,
                        struct error *err)
{
    PUSH(arena, quotas, (struct quota){DEFAULT_NAMESPACE, settings->max_size});
    struct strings items = settings_list(arena, settings->namespaces), names = {0};
    EACH (item, &items) {
        struct quota quota = {.size = settings->max_size};
        if (!read_quota(arena, *item, &quota, err))
            return false;
        if (strings_have(&names, quota.name))
            return FAIL(err, ERR_INVALID, "--namespaces: '%s' is there twice", quota.name);
        strings_push(arena, &names, quota.name);
        if (text_equal(quota.name, DEFAULT_NAMESPACE))
            quotas->items[0] = quota;
        else
            PUSH(arena, quotas, quota);
    }
    return true;
}

static const char *instance_of(struct arena *arena, const char *prefix, const char *name)
{
    if (text_equal(name, DEFAULT_NAMESPACE))
        return prefix;
    return prefix ? arena_printf(arena, "%s/%s", prefix, name) : name;
}

static bool open_upstream(struct namespace *ns, const struct settings *settings, struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings env = strings_from(&arena, (const char *const *)environ);
    struct remote_config config = {
        .url = settings->upstream,
        .headers = settings_list(&arena, settings->upstream_headers),
        .instance = instance_of(&arena, settings->upstream_instance, ns->name),
        .token = settings->upstream_token,
        .proxy = proxy_choose(&arena, &env, settings->upstream),
        .env = remote_variables(&arena, &env, settings->upstream),
        .trust_keys = settings->trust_keys,
        .state_dir = ns->dir,
    };
    struct transfer *via = remote_url_is_bucket(config.url) ? &ns->bucket : &ns->upstream;
    return (settings_file(&arena, settings->sign_key, &config.sign_key, err) &&
            settings_file(&arena, settings->upstream_ca, &config.ca, err) &&
            settings_file(&arena, settings->upstream_cert, &config.certificate, err) &&
            settings_file(&arena, settings->upstream_key, &config.key, err) &&
            (via->remote = remote_open(&config, err))) ||
           FAIL_IN(err, "--upstream");
}

static bool open_executors(struct namespace *ns, const struct settings *settings, struct error *err)
{
    AUTO(arena) arena = {0};
    struct remote_config config = {
        .url = settings->executors,
        .balanced = true,
        .instance = instance_of(&arena, NULL, ns->name),
        .token = settings->executors_token,
    };
    return (settings_file(&arena, settings->executors_ca, &config.ca, err) &&
            (ns->executors = remote_open(&config, err))) ||
           FAIL_IN(err, "--executors");
}

/* They may take a twentieth of the quota beside it, within bounds. */
static struct build_store *open_builds(struct arena *arena, const char *dir, uint64_t quota,
                                       const struct settings *settings)
{
    const uint64_t least = 64 << 20, most = UINT64_C(2) << 30, size = quota / 20;
    struct build_limits limits = {size < least  ? least
                                  : size < most ? size
                                                : most,
                                  SIZE_MAX, (int64_t)settings->retention};
    return build_store_open(arena_printf(arena, "%s/builds", dir), limits);
}

bool namespaces_open(struct namespaces *namespaces, struct arena *arena,
                     const struct settings *settings, struct metrics *metrics, struct error *err)
{
    struct quotas quotas = {0};
    if (!read_quotas(arena, settings, &quotas, err))
        return false;
    EACH (quota, &quotas) {
        const char *dir = arena_printf(arena, "%s/namespaces/%s", settings->dir, quota->name);
        struct store *store = store_open(dir, quota->size, err);
        if (!store)
            return false;
        struct transfer upstream = {.store = store,
                                    .wait.timeout_ms = (int64_t)settings->upstream_timeout};
        PUSH(arena, namespaces,
             (struct namespace){quota->name, dir, store, upstream, upstream, NULL,
                                .metrics = metrics,
                                .builds = open_builds(arena, dir, quota->size, settings)});
        struct namespace *ns = &namespaces->items[namespaces->count - 1];
        if ((settings->upstream && !open_upstream(ns, settings, err)) ||
            (settings->executors && !open_executors(ns, settings, err)))
            return false;
        ns->bucket.wait.timeout_ms = (int64_t)settings->bucket_timeout;
        if (namespace_has_upstream(ns) &&
            !upstream_queue_open(&ns->queue, arena_printf(arena, "%s/uploads", dir), err))
            return false;
    }
    return true;
}

bool namespaces_set_quotas(struct namespaces *namespaces, const struct settings *settings,
                           struct error *err)
{
    AUTO(arena) arena = {0};
    struct quotas quotas = {0};
    if (!read_quotas(&arena, settings, &quotas, err))
        return false;
    EACH (quota, &quotas)
        if (!namespaces_find(namespaces, quota->name))
            return FAIL(err, ERR_UNSUPPORTED, "the new namespace '%s' needs a restart",
                        quota->name);
    EACH (quota, &quotas)
        store_set_limit(namespaces_find(namespaces, quota->name)->store, quota->size);
    return true;
}

struct namespace *namespaces_find(const struct namespaces *namespaces, const char *name)
{
    EACH (ns, namespaces)
        if (text_equal(ns->name, name))
            return ns;
    return NULL;
}

struct namespace *namespaces_enter(const struct namespaces *namespaces,
                                   const struct identity *caller, const char *name,
                                   struct error *err)
{
    name = name && !*name ? DEFAULT_NAMESPACE : name;
    bool allowed = name && identity_may_enter(caller, name);
    struct namespace *ns = allowed ? namespaces_find(namespaces, name) : NULL;
    if (!name)
        error_set(err, ERR_INVALID, "the instance name holds a NUL byte");
    else if (!allowed)
        error_set(err, ERR_DENIED, "%s has no access to the namespace '%s'", caller->name, name);
    else if (!ns)
        error_set(err, ERR_INVALID, "this server has no namespace '%s'", name);
    return ns;
}

void namespaces_release(struct namespaces *namespaces)
{
    EACH (ns, namespaces) {
        build_store_close(ns->builds);
        remote_close(ns->upstream.remote);
        remote_close(ns->bucket.remote);
        remote_close(ns->executors);
        store_close(ns->store);
    }
    *namespaces = (struct namespaces){0};
}

bool namespace_has_upstream(const struct namespace *ns)
{
    return ns->upstream.remote || ns->bucket.remote;
}

bool namespace_tolerates(struct namespace *ns, const struct error *cause)
{
    if (cause->code != ERR_UNAVAILABLE)
        return false;
    metrics_add(ns->metrics, METRIC_UPSTREAM_FAILURES, 1);
    return true;
}

static void list_absent(struct namespace *ns, const struct digests *blobs, struct arena *arena,
                        struct digests *absent)
{
    EACH (digest, blobs)
        if (!store_has(ns->store, digest))
            PUSH(arena, absent, *digest);
}

bool namespace_find_missing(struct namespace *ns, const struct digests *blobs, struct arena *arena,
                            struct digests *missing, struct error *err)
{
    /* The upstream's answer counts, because actions may run there. */
    const struct transfer *upstream = &ns->upstream;
    if (upstream->remote) {
        if (remote_find_missing(upstream->remote, &upstream->wait, blobs, arena, missing, err))
            return true;
        if (!namespace_tolerates(ns, err))
            return false;
    }
    *missing = (struct digests){0};
    list_absent(ns, blobs, arena, missing);
    return true;
}

bool namespace_fetch(struct namespace *ns, const struct digests *blobs, struct arena *arena,
                     struct digests *missing, struct error *err)
{
    const struct transfer *upstream = &ns->upstream;
    if (transfer_down(upstream, blobs, err))
        return true;
    if (err->code != ERR_NOT_FOUND)
        return false;
    if (upstream->remote && blobs->count > 1) {
        /* A download ends at the first blob that is missing. Get the others too. */
        struct digests nowhere, available = {0};
        if (!remote_find_missing(upstream->remote, &upstream->wait, blobs, arena, &nowhere, err))
            return false;
        EACH (digest, blobs)
            if (!digests_have(&nowhere, digest))
                PUSH(arena, &available, *digest);
        if (!transfer_down(upstream, &available, err) && err->code != ERR_NOT_FOUND)
            return false;
    }
    list_absent(ns, blobs, arena, missing);
    return true;
}

bool namespace_write_through(struct namespace *ns, const struct digests *blobs, struct error *err)
{
    return !ns->upstream.remote || transfer_up(&ns->upstream, blobs, err) ||
           namespace_tolerates(ns, err);
}

void *namespace_read_message(struct namespace *ns, const struct digest *digest,
                             const ProtobufCMessageDescriptor *type, struct arena *arena,
                             struct error *err)
{
    struct bytes packed;
    if (digest->size > RPC_MAX_MESSAGE)
        error_set(err, ERR_LIMIT, "a %s is larger than %d bytes", type->short_name,
                  RPC_MAX_MESSAGE);
    else if (store_read(ns->store, digest, ENCODING_PLAIN, arena, &packed, err))
        return message_unpack(arena, type, packed, err);
    else if (err->code == ERR_CORRUPT)
        err->code = ERR_NOT_FOUND;
    return NULL;
}
