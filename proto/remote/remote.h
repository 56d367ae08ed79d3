/* A client of any REAPI service. It keeps to the service's capabilities, and threads may share it.
 *
 * A service that cannot be reached, or is silent for too long, is left alone for twenty times as
 * long as finding that out took. Calls fail at once meanwhile, with ERR_UNAVAILABLE. */
#pragma once

#include "common/digests.h"
#include "proto/rpc/client.h"

struct remote_config {
    struct rpc_target target;
    const char *instance; /* May be NULL, like the token. */
    const char *token;
    bool plain_downloads; /* Even if the service has zstd. */
};

struct remote_features {
    bool executes, accepts_results;
    bool zstd_streams, zstd_batches;
    uint64_t batch_size;
};

struct remote;

MUST_CHECK struct remote *remote_open(const struct remote_config *config, struct error *err);
void remote_close(struct remote *remote); /* Accepts NULL. */
const char *remote_instance(const struct remote *remote);
/* Forgets the capabilities and any failure, so that the next call asks the service. */
void remote_reset(struct remote *remote);

MUST_CHECK bool remote_features(struct remote *remote, const struct rpc_wait *wait,
                                struct remote_features *features, struct error *err);
/* Any unary call that is safe to repeat. Errors name the service. */
MUST_CHECK void *remote_call(struct remote *remote, const struct rpc_unary *call,
                             const struct rpc_wait *wait, struct arena *arena, struct error *err);

/* Fails with ERR_NOT_FOUND on a miss. `inline_paths` is NULL-terminated. */
MUST_CHECK Reapi__ActionResult *
remote_get_result(struct remote *remote, const struct rpc_wait *wait, const struct digest *action,
                  const char *const *inline_paths, struct arena *arena, struct error *err);
MUST_CHECK bool remote_put_result(struct remote *remote, const struct rpc_wait *wait,
                                  const struct digest *action, const Reapi__ActionResult *result,
                                  struct error *err);

/* Waits for as long as the service stays alive, and resumes over a broken connection. The response
 * has a status of its own. */
MUST_CHECK Reapi__ExecuteResponse *remote_run_action(struct remote *remote,
                                                     const struct rpc_wait *wait,
                                                     const struct digest *action, bool skip_cache,
                                                     struct arena *arena, struct error *err);
/* True if the action ran to its end. Missing inputs give ERR_NOT_FOUND. */
MUST_CHECK bool remote_response_check(const Reapi__ExecuteResponse *response, struct error *err);

/* Blobs. Small ones travel in batches and large ones as streams, but the caller sees a stream of
 * pieces either way: zstd frames if `zstd` is set, else the plain bytes. */

MUST_CHECK bool remote_find_missing(struct remote *remote, const struct rpc_wait *wait,
                                    const struct digests *blobs, struct arena *arena,
                                    struct digests *missing, struct error *err);

/* The same, without asking about blobs that the service lately had. This is for callers that can
 * bear a blob being absent after all, and that then call remote_forget_present(). */
MUST_CHECK bool remote_guess_missing(struct remote *remote, const struct rpc_wait *wait,
                                     const struct digests *blobs, struct arena *arena,
                                     struct digests *missing, struct error *err);
bool remote_seems_present(struct remote *remote, const struct digest *blob);
void remote_mark_present(struct remote *remote, const struct digest *blob);
void remote_forget_present(struct remote *remote);

struct blob_out {
    struct digest digest;
    bool zstd;
    bool (*write)(struct blob_out *out, struct bytes piece, struct error *err);
};

typedef bool remote_send_fn(void *context, struct blob_out *out, struct error *err);
MUST_CHECK bool remote_upload(struct remote *remote, const struct rpc_wait *wait,
                              const struct digests *blobs, remote_send_fn *send, void *context,
                              struct error *err);

struct blob_in {
    struct digest digest;
    bool zstd;
    /* Gives an empty piece at the end. A piece lasts until the next call. */
    bool (*read)(struct blob_in *in, struct bytes *piece, struct error *err);
};

/* The receiver verifies what it gets. */
typedef bool remote_receive_fn(void *context, struct blob_in *in, struct error *err);
MUST_CHECK bool remote_download(struct remote *remote, const struct rpc_wait *wait,
                                const struct digests *blobs, remote_receive_fn *receive,
                                void *context, struct error *err);

/* Uploads from memory, and from a file. Neither asks first what is missing. */
MUST_CHECK bool remote_upload_bytes(struct remote *remote, const struct rpc_wait *wait,
                                    const struct bytes *blobs, size_t count, struct error *err);
MUST_CHECK bool remote_upload_fd(struct remote *remote, const struct rpc_wait *wait,
                                 const struct digest *digest, int fd, struct error *err);
