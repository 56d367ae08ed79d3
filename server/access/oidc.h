/* Callers who sign in with an OpenID Connect ID token. The file of rules is read again whenever it
 * has changed, and fails closed. A token is verified once, and then known by its hash until it
 * expires, or the rules or an issuer's keys change. Threads may share this. */
#pragma once

#include "common/table.h"
#include "server/access/issuer.h"
#include "server/access/oidc_rules.h"
#include "server/access/watched_file.h"

struct oidc {
    struct watched_file file; /* Without a path, no ID token is accepted. */
    atomic_uint key_changes;

    pthread_mutex_t lock;
    struct arena rules_arena;
    struct oidc_rules rules;
    /* Every issuer that the file has named. One that it no longer names may still be verifying. */
    struct arena issuers_arena;
    VEC(struct issuer *) issuers;

    struct arena verified_arena;
    struct table verified;
    unsigned verified_at; /* The count of key changes that those tokens were verified at. */
};

/* Unlike later readings, this one fails on any fault in the file. It does not wait for any issuer.
 * `path` may be NULL. */
MUST_CHECK bool oidc_open(struct oidc *oidc, const char *path, struct error *err);
void oidc_reload(struct oidc *oidc);
void oidc_release(struct oidc *oidc); /* Safe on a zeroed one, and after a failure. */

/* The identity is copied into `arena`. Fails as issuer_verify() does. */
MUST_CHECK bool oidc_identify(struct oidc *oidc, const char *token, struct wait_notice notice,
                              struct arena *arena, struct identity *identity, struct error *err);
