/* Who is calling. The file of identities is read again whenever it has changed. It fails closed: a
 * bad line grants nothing, and a file that cannot be read admits nobody. */
#pragma once

#include "common/tokens.h"

#include <sys/stat.h>

struct access {
    const char *path; /* NULL: everyone is an admin named "anonymous". */
    pthread_mutex_t lock;
    struct stat seen;
    struct arena arena;
    struct identities identities;
};

/* Unlike later readings, this one fails on any fault in the file. */
MUST_CHECK bool access_open(struct access *access, const char *path, struct error *err);
void access_reload(struct access *access);
void access_release(struct access *access);

const char *access_bearer_token(const char *authorization); /* NULL without that scheme. */

/* Takes the "authorization" header and the certificate's name, either of which may be NULL. A token
 * decides if there is one. The identity is copied into `arena`. */
MUST_CHECK bool access_identify(struct access *access, const char *authorization,
                                const char *certified_name, struct arena *arena,
                                struct identity *identity, struct error *err);
/* The same, for whoever has kept only a token's digest. */
MUST_CHECK bool access_identify_digest(struct access *access, const struct digest *token,
                                       struct arena *arena, struct identity *identity,
                                       struct error *err);
