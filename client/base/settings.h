/* The client's settings: defaults, /etc/cubby/config, the user's file, then CUBBY_* variables.
 * A project's file can replace some of the defaults. */
#pragma once

#include "common/config.h"
#include "proto/wire/remote_config.h"

enum exec_mode {
    EXEC_LOCAL,
    EXEC_REMOTE,
    EXEC_AUTO
};
enum paths_mode {
    PATHS_EXACT,
    PATHS_RELATIVE
};
enum require_mode {
    REQUIRE_ANY,
    REQUIRE_WORKER
};
enum check_mode {
    CHECK_STAMPS,
    CHECK_CONTENTS
};
/* The values are in keys, and in what is sent for an audit. */
enum {
    RELAX_RANDOM_SEED = 1 << 0,
    RELAX_SYSTEM_LIBRARIES = 1 << 1
};
#define RELAX_NAMES LIST("random_seed", "system_libraries")
enum cutoff_mode {
    CUTOFF_AUTO,
    CUTOFF_ALWAYS,
    CUTOFF_NEVER
};
enum observe_mode {
    OBSERVE_SECCOMP,
    OBSERVE_PTRACE,
    OBSERVE_NONE
};

struct settings {
    const char *dir, *remote, *token, *root, *log;
    const char *namespace, *headers, *platform, *tls_ca, *tls_cert, *tls_key;
    const char *sign_key, *trust_keys;
    const char *id_token;
    enum oidc_mode oidc;
    enum exec_mode exec;
    enum paths_mode paths;
    enum observe_mode observe;
    enum check_mode check;
    enum cutoff_mode early_cutoff;
    enum require_mode require;
    unsigned relax; /* RELAX_* */
    double verify;
    const char *ci_job, *commit, *build;
    uint64_t max_size, idle_ms, remote_timeout_ms, fetch_grace_ms, stop_timeout_ms, jobs, memory;
    bool disable, read_only, ship_toolchain, ship_sources, recache, split_hip;
    bool dir_is_public;       /* It is the one for a user without a usable home. */
    struct strings variables; /* That they were loaded from. */
    const char *base;         /* Where their relative paths start. */
    const char *project_file; /* The one that was read, or NULL. */
    const char *foreign_file; /* One that was passed over for its owner, or NULL. */
    struct config config;     /* Where each value came from, and what was wrong. */
};

/* Never fails: what is wrong is listed in settings->config.problems. `dir` ends up absolute. */
void settings_load(struct settings *settings, struct arena *arena, const struct strings *env,
                   const char *cwd);
/* Fails if trust_keys is not set, and a mistake may be the cause: that must not trust everyone. */
MUST_CHECK bool settings_check_trust_keys(const struct settings *settings, struct error *err);
void settings_add_project(struct settings *settings, const char *path);
void settings_make_absolute(struct settings *settings);  /* For use in another directory. */
void settings_complain(const struct settings *settings); /* Prints the problems. */
