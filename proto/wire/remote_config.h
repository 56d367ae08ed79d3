/* How to reach a remote, and whom to believe there. All but the URL may be left zeroed. */
#pragma once

#include "common/arena.h"

/* Whether a CI job signs in to a server with its ID token. */
enum oidc_mode {
    OIDC_OFF,
    OIDC_AUTO,
    OIDC_PLAINTEXT, /* Also without TLS. */
};

struct remote_config {
    const char *url, *instance, *token;
    struct strings headers;             /* NAME=VALUE, sent with every request. */
    const char *ca, *certificate, *key; /* PEM text. */
    bool balanced;                      /* The URL names several nodes, any of which may answer. */
    const char *proxy;                  /* From proxy_choose(). */
    struct strings env;                 /* The caller's variables; see remote_variables(). */
    enum oidc_mode oidc;
    const char *id_token; /* The job's, if it was given one. Otherwise `env` says whom to ask. */

    /* For a bucket. */
    const char *sign_key;   /* The text of a private key's file. */
    const char *trust_keys; /* Public keys, with commas. */
    const char *state_dir;  /* Where the decisions that have been seen are kept. */
    bool read_only;
};

/* Those of a caller's variables that the remote at `url` may need, such as AWS_REGION. A
 * relative path in one is made absolute, from this process's folder. */
struct strings remote_variables(struct arena *arena, const struct strings *env, const char *url);
