#include "server/core/settings.h"

#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define SETTING(field, kind, initial, text)                                                        \
    {                                                                                              \
        .name = #field, .type = SETTING_##kind, .offset = offsetof(struct settings, field),        \
        .fallback = (initial), .help = (text)                                                      \
    }
#define SECRET(field, text)                                                                        \
    {                                                                                              \
        .name = #field, .type = SETTING_TEXT, .offset = offsetof(struct settings, field),          \
        .help = (text), .secret = true                                                             \
    }

enum {
    /* Below a client's remote_timeout, or it would take a silent bucket for a dead server. */
    BUCKET_TIMEOUT_MS = 2000,
    MAX_SLOTS = 4096
};

static const struct setting table[] = {
    SETTING(config, PATH, "", "a file of 'key = value' lines"),
    SETTING(dir, PATH, "", "the server's folder"),
    SETTING(listen, TEXT, "", "HOST:PORT for gRPC; port 0 picks a free one"),
    SETTING(http, TEXT, "", "HOST:PORT for the dashboard, /metrics and /healthz"),
    SETTING(http_tls, BOOL, "false", "serve those as HTTPS, with tls_cert"),
    SETTING(local, BOOL, "false", "be the daemon that cubby starts for one user"),
    SETTING(max_size, SIZE, "100G", "the quota of a namespace that has none of its own"),
    SETTING(namespaces, TEXT, "", "NAME or NAME=QUOTA, with commas, besides 'default'"),
    SETTING(read_cache_size, SIZE, "96M", "memory for blobs that clients without zstd read often"),

    SETTING(tokens, PATH, "", "the file of identities that cubbyctl writes"),
    SETTING(oidc_rules, PATH, "", "the file of rules for CI jobs' ID tokens"),
    SETTING(anonymous_read, TEXT, "", "namespaces that anyone may read, with commas, or *"),
    SETTING(tls_cert, PATH, "", "the server's certificate chain, as PEM"),
    SETTING(tls_key, PATH, "", "its key"),
    SETTING(tls_client_ca, PATH, "", "the authority that signs clients' certificates"),
    SETTING(allow_unauthenticated, BOOL, "false", "listen beyond loopback without tokens"),

    SETTING(workers, COUNT, "0", "how many actions may run here at once"),
    SETTING(worker_memory, SIZE, "0", "no action starts above this use; 0 is 3/4 of the memory"),
    SETTING(action_memory, SIZE, "16G", "an action that uses more is ended"),
    SETTING(action_timeout, DURATION, "1h", "the longest that an action may run"),
    SETTING(file_cache_size, SIZE, "0", "for unpacked inputs; 0 is 2G and 1G for each worker"),
    SETTING(host_paths, TEXT, "/usr,/bin,/sbin,/lib,/lib64,/etc/alternatives,/etc/ld.so.cache",
            "what actions that bring no tools may read"),
    SETTING(gpu_devices, TEXT, "/dev/nvidia*,/dev/kfd,/dev/dri/renderD*",
            "patterns of the devices for actions that ask for a GPU"),
    SETTING(seed, TEXT, "", "installed toolchains to copy into the store, with commas"),

    SETTING(upstream, URL, "",
            "a bucket to store in, or a REAPI service to store in and execute on"),
    SETTING(upstream_instance, TEXT, "", "its instance name"),
    SECRET(upstream_token, "its bearer token"),
    SECRET(upstream_headers, "NAME=VALUE headers for it, with commas"),
    SETTING(upstream_platform, TEXT, "", "NAME=VALUE properties for its actions, with commas"),
    SETTING(upstream_ca, PATH, "", "the authority that signed its certificate"),
    SETTING(upstream_cert, PATH, "", "a client certificate for it"),
    SETTING(upstream_key, PATH, "", "that certificate's key"),
    SETTING(sign_key, PATH, "", "the private key that signs entries for a bucket"),
    SETTING(trust_keys, TEXT, "", "the public keys whose entries are taken from it, with commas"),
    SETTING(upstream_timeout, DURATION, "10s", "how long it, or an executor, may be silent"),
    SETTING(executors, TEXT, "", "grpc[s]://NAME:PORT or grpc://IP:PORT,IP:PORT of executor nodes"),
    SECRET(executors_token, "their bearer token"),
    SETTING(executors_ca, PATH, "", "the authority that signed their certificates"),
    SETTING(forward_slots, COUNT, "256",
            "how many actions may be upstream or at executors at once"),

    SETTING(audit_share, SHARE, "0.01", "the share of clients' compiles that workers do again"),
    SETTING(audit_strict, BOOL, "false", "quarantine what an audit cannot rebuild"),
    SETTING(min_key_version, COUNT, "1", "neither keep nor serve results with older keys"),
    SETTING(retention, DURATION, "90d", "how long the ledger keeps writes and fetches"),
    SECRET(webhook, "a URL that is told of each new report"),
    SETTING(max_connections, COUNT, "16384", "gRPC connections; 0 is no limit"),
    SETTING(max_calls, COUNT, "4096", "calls in progress"),
    SETTING(max_queue, COUNT, "2048", "actions that wait for a slot"),
    SETTING(max_blob_size, SIZE, "16G", "the largest blob"),
    SETTING(max_input_files, COUNT, "500000", "files, folders and links in one tree"),
    SETTING(max_input_size, SIZE, "64G", "bytes in one action's inputs"),
    SETTING(drain_timeout, DURATION, "60s", "how long actions may go on after SIGTERM"),
};

static const char *variable_of(struct arena *arena, const struct setting *setting)
{
    char *name = arena_printf(arena, "CUBBYD_%s", setting->name);
    for (char *at = name; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return name;
}

static const struct setting *find(struct arena *arena, const char *flag_name)
{
    const char *name = text_replace(arena, flag_name, "-", "_");
    for (size_t i = 0; i < COUNT(table); i++)
        if (text_equal(table[i].name, name))
            return &table[i];
    return NULL;
}

static bool read_variables(struct config *config, struct error *err)
{
    for (size_t i = 0; i < COUNT(table); i++) {
        const char *variable = variable_of(config->arena, &table[i]), *value = getenv(variable);
        if (value && *value && !config_set(config, table[i].name, value, variable, err))
            return false;
    }
    return true;
}

static bool read_flags(struct config *config, const struct strings *arguments, struct error *err)
{
    for (size_t i = 0; i < arguments->count; i++) {
        const char *argument = arguments->items[i], *equals = strchrnul(argument, '=');
        if (!text_starts(argument, "--"))
            return FAIL(err, ERR_INVALID, "unexpected argument '%s'; see cubbyd --help", argument);
        const char *flag = arena_copy(config->arena, argument, (size_t)(equals - argument));
        const struct setting *setting = find(config->arena, flag + 2);
        if (setting && setting->secret)
            return FAIL(err, ERR_INVALID,
                        "%s would show in the list of processes; set %s or use the config file",
                        flag, variable_of(config->arena, setting));
        const char *value = *equals ? equals + 1 : "true";
        if (setting && setting->type != SETTING_BOOL && !*equals) {
            if (++i == arguments->count || text_starts(arguments->items[i], "--"))
                return FAIL(err, ERR_INVALID, "%s needs a value: %s", flag, setting->help);
            value = arguments->items[i];
        }
        if (!config_set(config, flag + 2, value, flag, err))
            return false;
    }
    return true;
}

static bool check(const struct settings *settings, struct error *err)
{
    const struct {
        bool wrong;
        const char *why;
    } rules[] = {
        {!settings->dir, "--dir DIR is needed; see cubbyd --help"},
        {!settings->local && !settings->listen, "--listen HOST:PORT is needed; see cubbyd --help"},
        {!settings->tls_cert != !settings->tls_key, "--tls-cert and --tls-key go together"},
        {settings->http_tls && !settings->tls_cert,
         "--http-tls needs a certificate: add --tls-cert and --tls-key"},
        {!settings->upstream_cert != !settings->upstream_key,
         "--upstream-cert and --upstream-key go together"},
        {settings->tls_client_ca && (!settings->tls_cert || !settings->tokens),
         "--tls-client-ca needs --tls-cert, and --tokens for the certificates' roles"},
        {settings->sign_key && !settings->trust_keys,
         "--sign-key needs --trust-keys: the server would sign what it built from anyone's "
         "entries"},
        {settings->retention < 1000, "--retention must be a second at least"},
        {settings->executors && !text_matches(settings->executors, LIST("grpc://*", "grpcs://*")),
         "--executors must start with grpc:// or grpcs://"},
        {settings->executors && settings->workers, "give --workers or --executors, not both"},
        {settings->workers > MAX_SLOTS || settings->forward_slots > MAX_SLOTS,
         "--workers and --forward-slots can be 4096 at most"},
        {!settings->max_size || !settings->max_calls || !settings->max_queue ||
             !settings->forward_slots,
         "--max-size, --max-calls, --max-queue and --forward-slots cannot be 0"},
    };
    for (size_t i = 0; i < COUNT(rules); i++)
        if (rules[i].wrong)
            return FAIL(err, ERR_INVALID, "%s", rules[i].why);
    return true;
}

bool settings_read(struct settings *settings, struct arena *arena, const struct strings *arguments,
                   struct error *err)
{
    struct config config;
    config_start(&config, arena, table, COUNT(table), settings);
    if (!read_variables(&config, err) || !read_flags(&config, arguments, err))
        return false;
    if (settings->config && !settings->local) {
        config_read_file(&config, settings->config, true);
        if (config.problems.count)
            return FAIL(err, ERR_INVALID, "%s", config.problems.items[0]);
        if (!read_variables(&config, err) || !read_flags(&config, arguments, err))
            return false;
    }
    settings->bucket_timeout = config_is_default(&config, "upstream_timeout")
                                   ? BUCKET_TIMEOUT_MS
                                   : settings->upstream_timeout;
    return check(settings, err);
}

bool settings_restrict_access(const struct settings *settings)
{
    return settings->tokens || settings->oidc_rules || settings->anonymous_read;
}

void settings_print_help(FILE *out)
{
    static const char *const placeholders[SETTING_SHARE + 1] = {
        [SETTING_TEXT] = "TEXT",     [SETTING_PATH] = "PATH",   [SETTING_URL] = "URL",
        [SETTING_BOOL] = "",         [SETTING_COUNT] = "N",     [SETTING_SIZE] = "SIZE",
        [SETTING_DURATION] = "TIME", [SETTING_SHARE] = "SHARE",
    };
    fputs("usage: cubbyd --dir DIR --listen HOST:PORT [OPTION]...\n"
          "       cubbyd fsck --dir DIR [--repair] [--json]   check a folder that is not in use\n"
          "       cubbyd backup --dir DIR --to DEST           copy one, also while it is\n\n"
          "Serves a build cache, and runs actions, over the Remote Execution API.\n\n"
          "  cubbyd --dir ./cache --listen 127.0.0.1:9092 --workers 8\n"
          "  cubbyd --config /etc/cubby/cubbyd.conf\n\n"
          "Each option is also a key in the config file (max_size) and a variable\n"
          "(CUBBYD_MAX_SIZE). Secrets have no flag.\n\n",
          out);
    AUTO(arena) arena = {0};
    for (const struct setting *setting = table; setting < table + COUNT(table); setting++) {
        const char *label =
            setting->secret
                ? variable_of(&arena, setting)
                : arena_printf(&arena, "--%s %s", text_replace(&arena, setting->name, "_", "-"),
                               placeholders[setting->type]);
        fprintf(out, "  %-25s %s", label, setting->help);
        if (setting->fallback && !text_matches(setting->fallback, LIST("", "0", "false")))
            fprintf(out, "%s(%s)",
                    strlen(setting->fallback) > 8 ? arena_printf(&arena, "\n%28s", "") : " ",
                    setting->fallback);
        fputc('\n', out);
    }
    fputs("  --help, --version\n", out);
}
