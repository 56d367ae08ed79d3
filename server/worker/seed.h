/* Copies installed toolchains into every namespace, in the background. A client that has the same
 * files then finds nothing of its compiler missing, and need not send it. */
#pragma once

#include "common/sync.h"
#include "server/cache/namespace.h"

struct seeder {
    struct thread_group crew;
    atomic_bool stopping;
    struct namespaces *namespaces;
    char *paths;
};

/* Stops a pass that is under way. `paths` is a list with commas, or NULL. Links in folders are not
 * followed. Logs "seeded" at the end. */
MUST_CHECK bool seeder_start(struct seeder *seeder, struct namespaces *namespaces,
                             const char *paths, struct error *err);
void seeder_release(struct seeder *seeder); /* Safe on a zeroed seeder. */
