/* The gRPC methods of the server. One table says who may call each, and one function applies it. */
#pragma once

#include "proto/rpc/server.h"
#include "server/access/access.h"
#include "server/core/memory_budget.h"
#include "server/exec/executor.h"
#include "server/reapi/hot_blobs.h"

struct method_counts {
    const struct method *method;
    const char *name; /* Without the service's. */
    _Atomic uint64_t calls[RPC_CODE_COUNT];
};

struct service {
    /* Borrowed. Set these before service_start(). */
    const struct settings *settings;
    struct access *access;
    struct namespaces *namespaces;
    struct trust_set *trust_set;
    struct executor *executor;
    struct metrics *metrics;

    VEC(struct method_counts) methods;
    struct memory_budget budget;
    struct hot_blobs hot_blobs;
    atomic_bool draining;
    _Atomic int64_t last_call_ms, last_refusal_logged_ms;
};

void service_start(struct service *service, struct arena *arena);
void service_release(struct service *service);             /* Safe on a zeroed service. */
void service_handle(void *context, struct rpc_call *call); /* The context is a service. */
/* The trust of the namespace that a caller asks for. Fails as namespaces_enter() does. */
MUST_CHECK struct trust *service_enter(const struct service *service, const struct identity *caller,
                                       const char *name, struct error *err);
/* False while the server drains, or if it is there to run actions and cannot. */
bool service_is_healthy(const struct service *service, struct error *err);
