/* Copies installed toolchains into every namespace, in the background. A client that has the same
 * files then finds nothing of its compiler missing, and need not send it. */
#pragma once

#include "common/sync.h"
#include "server/cache/namespace.h"

struct prewarm {
    struct thread_group threads;
    atomic_bool stopping;
    struct namespaces *namespaces;
    char *paths;
};

/* Stops a pass that is under way. `paths` is a list with commas, or NULL. Links in folders are not
 * followed. Logs "seeded" at the end. */
MUST_CHECK bool prewarm_start(struct prewarm *prewarm, struct namespaces *namespaces,
                              const char *paths, struct error *err);
void prewarm_release(struct prewarm *prewarm); /* Safe on a zeroed one. */
