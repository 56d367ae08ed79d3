/* Who is calling: the holder of a token or a certificate that the file of identities lists, a CI
 * job with an ID token, or an anonymous reader. That file is read again whenever it has changed. It
 * fails closed: a bad line grants nothing, and a file that cannot be read admits nobody. */
#pragma once

#include "server/access/oidc.h"
#include "server/core/settings.h"

struct access {
    bool is_open;                     /* Everyone is an admin named "anonymous". */
    const char *anonymous_namespaces; /* NULL if a caller needs credentials. */
    struct oidc oidc;

    pthread_mutex_t lock;
    struct watched_file file; /* May have no path. */
    struct arena arena;
    struct identities identities;
};

/* Unlike later readings, this one fails on any fault in a file. It may start threads, and borrows
 * from the settings. */
MUST_CHECK bool access_open(struct access *access, const struct settings *settings,
                            struct error *err);
void access_reload(struct access *access);
void access_release(struct access *access);

const char *access_bearer_token(const char *authorization); /* NULL without that scheme. */

/* What a call brings. Either text may be NULL, and a token decides if there is one. */
struct credentials {
    const char *authorization, *certified_name;
    struct wait_notice notice;
};

/* The identity is copied into `arena`. Credentials that are wrong never make a caller anonymous.
 * Fails with ERR_UNAVAILABLE if they cannot be checked now, and otherwise with ERR_DENIED. */
MUST_CHECK bool access_identify(struct access *access, const struct credentials *credentials,
                                struct arena *arena, struct identity *identity, struct error *err);
/* The same for a token of the file's, for whoever has kept only its digest. */
MUST_CHECK bool access_identify_digest(struct access *access, const struct digest *token,
                                       struct arena *arena, struct identity *identity,
                                       struct error *err);
