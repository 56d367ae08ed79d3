/* The action cache, and the rules for who is served whose results. A result is in the shared scope
 * or in one writer's own. The first result for a key stays until it is revoked; a different one is
 * evidence, and is never served. Only notes replace each other. */
#pragma once

#include "proto/wire/message.h"
#include "server/trust/trust.h"

struct author {
    const char *name, *peer;
    bool shares; /* Otherwise the result goes to the author's own scope. */
    enum maker source;
    bool for_contributor; /* Who asked for the action, and may have made it differ at each run. */
    bool keeps_here;      /* The upstream is not given the result. */
    const Cubby__Write *replaces; /* For a rebuild, which takes its key and labels from this. */
    struct bytes oidc;            /* As in its identity. */
};

struct reader {
    const char *name, *peer, *host;
    const char *scope; /* Whose own results it may have too, or NULL. */
    bool no_clients;   /* It takes nothing that a client wrote. */
    bool anonymous;    /* It may not make the ledger grow, as a copy from the upstream would. */
};

/* Looks in the shared scope, in the reader's, and upstream. Fails with ERR_NOT_FOUND on a miss. */
MUST_CHECK Reapi__ActionResult *results_get(struct trust *trust, const struct digest *action,
                                            const struct reader *reader, struct arena *arena,
                                            struct error *err);
/* Admits the result, and writes it through if it is shared. Fails with ERR_NOT_FOUND if a blob that
 * it needs is missing. */
MUST_CHECK bool results_put(struct trust *trust, const struct digest *action,
                            Reapi__ActionResult *result, const struct author *author,
                            struct error *err);
/* Sends a result of the upstream queue to the bucket. Does nothing if it has been revoked or
 * evicted, and fails with ERR_CONFLICT while it is quarantined. */
MUST_CHECK bool results_send_queued(struct trust *trust, const struct digest *action,
                                    const struct wait_limit *wait, struct error *err);

/* The write of the shared result that holds this action's place, in quarantine or not, or NULL. */
Cubby__Event *results_holder(struct trust *trust, const char *action, struct arena *arena);
enum result_state results_state(struct trust *trust, uint64_t serial, const Cubby__Write *write);
