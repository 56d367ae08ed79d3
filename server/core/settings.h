/* cubbyd's settings. Each is a flag, a key in the config file and a CUBBYD_* variable; a flag beats
 * a variable, which beats the file. The prefix differs from the client's so that a server started
 * in a build's environment does not take the build's settings. */
#pragma once

#include "common/config.h"

#include <stdio.h>

struct settings {
    const char *config, *dir, *listen, *http;
    bool local;
    uint64_t max_size, read_cache_size;
    const char *namespaces;

    const char *tokens, *oidc_rules, *anonymous_read, *tls_cert, *tls_key, *tls_client_ca;
    bool allow_unauthenticated;

    uint64_t workers, worker_memory, action_memory, action_timeout, file_cache_size;
    const char *host_paths, *gpu_devices, *seed;

    const char *upstream, *upstream_instance, *upstream_token, *upstream_headers;
    const char *upstream_platform, *upstream_ca, *upstream_cert, *upstream_key;
    const char *sign_key, *trust_keys;
    uint64_t upstream_timeout;
    uint64_t bucket_timeout; /* What follows from it for a bucket, while a client waits. */
    const char *executors, *executors_token, *executors_ca;
    uint64_t forward_slots;
    double audit_share;
    bool audit_strict, http_tls;
    uint64_t min_key_version, retention;
    const char *webhook;

    uint64_t max_connections, max_calls, max_queue;
    uint64_t max_blob_size, max_input_files, max_input_size, drain_timeout;
};

/* `arguments` does not include the program's name. */
MUST_CHECK bool settings_read(struct settings *settings, struct arena *arena,
                              const struct strings *arguments, struct error *err);
/* False if everyone who can connect is an admin. */
bool settings_restrict_access(const struct settings *settings);
void settings_print_help(FILE *out);
