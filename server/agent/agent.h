/* The state that the connections of a local daemon share, and the requests that they make. */
#pragma once

#include "server/agent/parcels.h"
#include "server/agent/uploads.h"

#include <stdatomic.h>

struct agent {
    struct store *store;
    struct withdrawals withdrawals;
    struct counters counters;
    struct links links;
    struct uploads uploads;
    struct depot depot;
    _Atomic uint64_t idle_ms;
    atomic_bool stopping;
    pthread_mutex_t damage_lock;
    uint64_t damage_counted;
};

MUST_CHECK bool agent_open(struct agent *agent, const char *dir, struct error *err);
bool agent_is_busy(struct agent *agent);      /* With uploads. */
void agent_count_damage(struct agent *agent); /* That the store has found since the last time. */
/* Finishes uploads and closes the store. Safe on a zeroed agent. */
void agent_close(struct agent *agent);

/* One connection's view of the agent. */
struct caller {
    struct agent *agent;
    int socket_fd;
    struct link *link; /* NULL without a remote. */
    int64_t timeout_ms;
    bool read_only, require_worker;
};

/* Fills `reply`, with an error if need be. `passed` is a descriptor or -1. */
void caller_handle(struct caller *caller, const Local__Request *request, int passed,
                   struct arena *arena, Local__Reply *reply);
void caller_release(struct caller *caller);
