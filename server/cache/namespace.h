/* A namespace: a store of its own, and the same namespace at the upstream and at the executors. The
 * store is a cache in front of the upstream: reads go through to it, and so do writes. */
#pragma once

#include "common/tokens.h"
#include "server/cache/upstream_queue.h"
#include "server/core/build_store.h"
#include "server/core/metrics.h"
#include "server/core/settings.h"
#include "server/remote/transfer.h"

struct namespace
{
    const char *name, *dir;
    struct store *store;
    struct transfer upstream; /* Its remote is NULL without one. */
    struct transfer bucket; /* In its place, if the upstream is a bucket. It takes only results. */
    struct remote *executors;
    struct metrics *metrics;
    struct upstream_queue queue;
    struct build_store *builds;
};

struct namespaces {
    struct namespace *items;
    size_t count, capacity;
};

MUST_CHECK bool namespaces_open(struct namespaces *namespaces, struct arena *arena,
                                const struct settings *settings, struct metrics *metrics,
                                struct error *err);
/* Applies the quotas to the namespaces that are open. */
MUST_CHECK bool namespaces_set_quotas(struct namespaces *namespaces,
                                      const struct settings *settings, struct error *err);
struct namespace *namespaces_find(const struct namespaces *namespaces, const char *name);
/* The namespace that a caller asks for, if it may enter. "" is the default one, and NULL stands for
 * a name with a NUL byte. */
MUST_CHECK struct namespace *namespaces_enter(const struct namespaces *namespaces,
                                              const struct identity *caller, const char *name,
                                              struct error *err);
void namespaces_release(struct namespaces *namespaces);

bool namespace_has_upstream(const struct namespace *ns); /* Of either kind. */
/* While the upstream cannot be reached, the server goes on with what it has. Returns whether
 * `cause` is such a failure, and counts it. */
bool namespace_tolerates(struct namespace *ns, const struct error *cause);

MUST_CHECK bool namespace_find_missing(struct namespace *ns, const struct digests *blobs,
                                       struct arena *arena, struct digests *missing,
                                       struct error *err);
/* Brings blobs into the store, and adds those that are nowhere to `missing`. */
MUST_CHECK bool namespace_fetch(struct namespace *ns, const struct digests *blobs,
                                struct arena *arena, struct digests *missing, struct error *err);
/* Sends stored blobs on to the upstream. */
MUST_CHECK bool namespace_write_through(struct namespace *ns, const struct digests *blobs,
                                        struct error *err);
/* Reads a message from the store. A damaged blob gives ERR_NOT_FOUND, since it is gone by then. */
MUST_CHECK void *namespace_read_message(struct namespace *ns, const struct digest *digest,
                                        const ProtobufCMessageDescriptor *type, struct arena *arena,
                                        struct error *err);
