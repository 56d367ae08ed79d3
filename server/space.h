/* A namespace: a store of its own, and the same namespace at the upstream and at the executors. The
 * store is a cache in front of the upstream: reads go through to it, and so do writes. */
#pragma once

#include "common/tokens.h"
#include "server/metrics.h"
#include "server/settings.h"
#include "server/trust/trust.h"
#include "server/upstream/transfer.h"

struct space {
    const char *name;
    struct store *store;
    struct transfer upstream; /* Its remote is NULL without one. */
    struct remote *executors;
    struct metrics *metrics;
    struct trust *trust;
};

struct spaces {
    struct space *items;
    size_t count, capacity;
};

MUST_CHECK bool spaces_open(struct spaces *spaces, struct arena *arena,
                            const struct settings *settings, struct oversight *oversight,
                            struct metrics *metrics, struct error *err);
/* Applies the quotas to the namespaces that are open. */
MUST_CHECK bool spaces_set_quotas(struct spaces *spaces, const struct settings *settings,
                                  struct error *err);
struct space *spaces_find(const struct spaces *spaces, const char *name);
/* The namespace that a caller asks for, if it may enter. "" is the default one, and NULL stands for
 * a name with a NUL byte. */
MUST_CHECK struct space *spaces_enter(const struct spaces *spaces, const struct identity *caller,
                                      const char *name, struct error *err);
void spaces_release(struct spaces *spaces);

/* While the upstream cannot be reached, the server goes on with what it has. Returns whether
 * `cause` is such a failure, and counts it. */
bool space_outlasts(struct space *space, const struct error *cause);

MUST_CHECK bool space_find_missing(struct space *space, const struct digests *blobs,
                                   struct arena *arena, struct digests *missing, struct error *err);
/* Brings blobs into the store, and adds those that are nowhere to `missing`. */
MUST_CHECK bool space_fetch(struct space *space, const struct digests *blobs, struct arena *arena,
                            struct digests *missing, struct error *err);
/* Sends stored blobs on to the upstream. */
MUST_CHECK bool space_pass_on(struct space *space, const struct digests *blobs, struct error *err);
/* Reads a message from the store. A damaged blob gives ERR_NOT_FOUND, since it is gone by then. */
MUST_CHECK void *space_read_message(struct space *space, const struct digest *digest,
                                    const ProtobufCMessageDescriptor *type, struct arena *arena,
                                    struct error *err);
