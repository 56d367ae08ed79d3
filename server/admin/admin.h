/* The methods of cubby.v1.Trust. They know neither gRPC nor HTTP, so both serve them. */
#pragma once

#include "server/exec/executor.h"

#include <trust.pb-c.h>

struct admin_call {
    struct executor *executor;
    struct trust *trust;
    struct arena *arena;
    const struct identity *caller;
    const char *peer;
    const char *host; /* As the caller claims it, or NULL. */
    const void *message;
    void *reply; /* With its defaults. The method fills it. */
};

struct admin_method {
    const char *name; /* Such as "Show". */
    enum role least;
    const ProtobufCMessageDescriptor *request, *reply;
    bool (*handle)(struct admin_call *call, struct error *err);
    bool serves_json; /* The others are for local daemons, or answer with bytes. */
};

extern const struct admin_method admin_methods[]; /* The last one has no name. */

/* NULL if there is none. The caller checks the role, and the namespace's access. */
const struct admin_method *admin_method_named(const char *name);
/* Fails with ERR_UNAVAILABLE if an admin would have to wait long for the ledger's index. */
MUST_CHECK bool admin_method_run(const struct admin_method *method, struct admin_call *call,
                                 struct error *err);
