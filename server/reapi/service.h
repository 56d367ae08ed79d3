/* The gRPC methods of the server. One table says who may call each, and one function applies it. */
#pragma once

#include "proto/rpc/server.h"
#include "server/core/budget.h"
#include "server/exec/executor.h"
#include "server/reapi/hot_blobs.h"
#include "server/trust/access.h"

enum {
    ADMIN_METHOD_COUNT = 11,
    SERVICE_METHOD_COUNT = 16 + ADMIN_METHOD_COUNT
};

struct service {
    const struct settings *settings;
    struct access access;
    struct namespaces namespaces;
    struct executor executor;
    struct oversight oversight;
    struct metrics metrics;
    struct memory_budget budget;
    struct hot_blobs hot_blobs;
    atomic_bool draining;
    _Atomic uint64_t calls[SERVICE_METHOD_COUNT][RPC_CODE_COUNT];
    _Atomic int64_t last_call_ms, last_refusal_logged_ms;
};

void service_handle(void *context, struct rpc_call *call); /* The context is a service. */
const char *service_method_name(size_t index);             /* Without the service's. */
/* False while the server drains, or if it is there to run actions and cannot. */
bool service_is_healthy(const struct service *service, struct error *err);
