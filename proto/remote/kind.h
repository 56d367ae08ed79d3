/* A kind of remote is one protocol: a table of functions, and a row in schemes.c.
 *
 * Each member does what the function of its name in remote.h promises, and may be called by several
 * threads at once. remote.c does what all kinds share: it names the remote in errors, skips one
 * that is down, keeps the features and the existence cache, and passes on no empty list of blobs.
 */
#pragma once

#include "proto/remote/remote.h"

/* One call of a member. */
struct remote_op {
    struct remote *remote;
    void *state; /* What open() returned. */
    const struct wait_limit *wait;
    struct arena *arena; /* For what the member returns; NULL if that is only a bool. */
    int64_t sent_ms;     /* Steady time of the last request. A member that makes several sets it. */
    struct error err;    /* Why it failed. ERR_UNAVAILABLE says that the remote is down. */
};

struct remote_kind {
    void *(*open)(const struct remote_config *config, struct error *err);
    void (*close)(void *state);
    bool (*features)(struct remote_op *op, struct remote_features *features); /* Given zeroed. */
    /* `blobs` is sorted, without repeats. */
    bool (*get_blobs)(struct remote_op *op, const struct digests *blobs,
                      const struct blob_sink *sink);

    /* A kind has either these four, */
    Reapi__ActionResult *(*get_entry)(struct remote_op *op, const struct digest *action,
                                      const char *const *inline_paths);
    bool (*put_entry)(struct remote_op *op, const struct digest *action,
                      const Reapi__ActionResult *result);
    bool (*find_missing)(struct remote_op *op, const struct digests *blobs,
                         struct digests *missing);
    bool (*put_blobs)(struct remote_op *op, const struct digests *blobs,
                      const struct blob_source *source);
    /* or these two, and then its state is a `struct signed_bucket`. */
    bool (*get_signed)(struct remote_op *op, const struct digest *action,
                       const struct blob_sink *sink, struct signed_entry *entry);
    bool (*put_signed)(struct remote_op *op, const struct outgoing_entry *entry,
                       const struct blob_source *source);

    /* Each of these may be NULL. */
    Reapi__ExecuteResponse *(*run_action)(struct remote_op *op, const struct remote_action *action);
    Cubby__SyncResponse *(*read_decisions)(struct remote_op *op, Cubby__SyncRequest *request);
    Cubby__DisputeResponse *(*report_wrong)(struct remote_op *op, Cubby__DisputeRequest *request);
    Cubby__PatchResponse *(*put_patches)(struct remote_op *op, Cubby__PatchRequest *request);
    void *(*call)(struct remote_op *op, const struct rpc_unary *call);
};

/* remote_features(), for a member. */
MUST_CHECK bool remote_op_features(struct remote_op *op, struct remote_features *features);

struct remote_scheme {
    const char *prefix, *rest; /* Of a URL: "grpc://", and for messages "HOST:PORT". */
    const struct remote_kind *kind;
    const struct bucket_kind *bucket; /* For signed_bucket_kind. */
};

extern const struct remote_scheme remote_schemes[]; /* Ends with a zeroed row. */
MUST_CHECK const struct remote_scheme *remote_scheme_of(const char *url, struct error *err);
