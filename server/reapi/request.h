/* What a handler sees of one call. Private to server/reapi/. */
#pragma once

#include "server/reapi/service.h"

enum {
    /* Leaves room for the rest of a message under the 4 MiB at which most clients stop. */
    MAX_BATCH_SIZE = 4000 << 10
};

struct request {
    struct service *service;
    struct rpc_call *call;
    struct arena *arena;
    struct identity caller;
    struct namespace *ns; /* Set already if the message has an instance name. */
    struct trust *trust;  /* That namespace's. */
    struct reservation reservation;
    struct hot_blob hot; /* The reply may point into it. */
    void *message;       /* The first, in a stream. */

    const ProtobufCMessage *reply; /* The last, in a stream. */
    enum rpc_code code;            /* Of a failure, where the error's own code does not say it. */
};

/* Sets `ns` and `trust`, if the caller may enter it. */
MUST_CHECK bool request_enter(struct request *request, struct bytes instance, struct error *err);
/* Makes the reply. */
void *request_reply(struct request *request, const ProtobufCMessageDescriptor *type);
/* Waits until the call may use that much memory, to its end. Once for a call. */
void request_reserve(struct request *request, uint64_t size);
MUST_CHECK bool request_check_blob_size(const struct request *request, const struct digest *digest,
                                        struct error *err);

typedef bool handler_fn(struct request *request, struct error *err);

handler_fn handle_capabilities, handle_status, handle_sign_in_options;
handler_fn handle_health_check, handle_health_watch;
handler_fn handle_get_result, handle_update_result;
handler_fn handle_find_missing, handle_batch_update, handle_batch_read, handle_get_tree;
handler_fn handle_patch;
handler_fn handle_read, handle_write, handle_query_write;
handler_fn handle_execute, handle_wait_execution;
