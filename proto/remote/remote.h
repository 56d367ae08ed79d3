/* A remote is a cache on another machine. It holds blobs under their digests, and entries: each is
 * an ActionResult under the digest of its Action. The URL's scheme picks the kind (kind.h) that
 * talks to it. Threads may share a remote.
 *
 * Errors name the remote. What its kind cannot do fails with ERR_UNSUPPORTED. A remote that cannot
 * be reached, or is silent for too long, is left alone for twenty times as long as finding that out
 * took. Calls fail at once meanwhile, with ERR_UNAVAILABLE. */
#pragma once

#include "proto/signed/entry.h"
#include "proto/wire/existence_cache.h"
#include "proto/wire/message.h"
#include "proto/wire/remote_config.h"
#include "proto/wire/wait.h"

#include <cubby.pb-c.h>
#include <trust.pb-c.h>

struct remote_features {
    bool executes, accepts_results, zstd;
    bool wants_actions; /* It may refuse an entry whose Action and Command are not among its blobs.
                         */
    struct {
        uint64_t size;
        bool zstd;
    } batch; /* For the kind's own use. */
};

struct remote;

/* Copies the configuration, and does not connect yet. */
MUST_CHECK struct remote *remote_open(const struct remote_config *config, struct error *err);
void remote_close(struct remote *remote); /* Accepts NULL. */
/* Forgets the features and any failure, so that the next call asks the remote. */
void remote_reset(struct remote *remote);
/* Asks at most every five minutes. */
MUST_CHECK bool remote_features(struct remote *remote, const struct wait_limit *wait,
                                struct remote_features *features, struct error *err);

/* Fails with ERR_NOT_FOUND on a miss. Output files at the NULL-terminated `inline_paths` may come
 * with their contents. */
MUST_CHECK Reapi__ActionResult *
remote_get_entry(struct remote *remote, const struct wait_limit *wait, const struct digest *action,
                 const char *const *inline_paths, struct arena *arena, struct error *err);
/* Put its blobs first. */
MUST_CHECK bool remote_put_entry(struct remote *remote, const struct wait_limit *wait,
                                 const struct digest *action, const Reapi__ActionResult *result,
                                 struct error *err);

/* `missing` is sorted, and holds none but those of `blobs`. */
MUST_CHECK bool remote_find_missing(struct remote *remote, const struct wait_limit *wait,
                                    const struct digests *blobs, struct arena *arena,
                                    struct digests *missing, struct error *err);
/* Fails with ERR_NOT_FOUND at the first blob that the remote lacks. */
MUST_CHECK bool remote_get_blobs(struct remote *remote, const struct wait_limit *wait,
                                 const struct digests *blobs, const struct blob_sink *sink,
                                 struct error *err);
/* These three do not ask first what is missing. */
MUST_CHECK bool remote_put_blobs(struct remote *remote, const struct wait_limit *wait,
                                 const struct digests *blobs, const struct blob_source *source,
                                 struct error *err);
MUST_CHECK bool remote_put_bytes(struct remote *remote, const struct wait_limit *wait,
                                 const struct bytes *blobs, size_t count, struct error *err);
MUST_CHECK bool remote_put_file(struct remote *remote, const struct wait_limit *wait,
                                const struct digest *digest, int fd, struct error *err);

/* The blobs that were lately put or found. This is for callers that can bear one being absent after
 * all, and that then clear the cache. */
struct existence_cache *remote_existence_cache(struct remote *remote);
/* As remote_find_missing(), without asking about the blobs in that cache. */
MUST_CHECK bool remote_guess_missing(struct remote *remote, const struct wait_limit *wait,
                                     const struct digests *blobs, struct arena *arena,
                                     struct digests *missing, struct error *err);

/* A bucket keeps an entry, its blobs and its provenance together, as proto/signed/signed_bucket.h
 * says. It has these two in place of all the above but remote_get_blobs(). */

bool remote_url_is_bucket(const char *url);
struct signed_bucket *remote_bucket(struct remote *remote); /* NULL for any other remote. */
MUST_CHECK bool remote_get_signed(struct remote *remote, const struct wait_limit *wait,
                                  const struct digest *action, const struct blob_sink *sink,
                                  struct arena *arena, struct signed_entry *entry,
                                  struct error *err);
MUST_CHECK bool remote_put_signed(struct remote *remote, const struct wait_limit *wait,
                                  const struct outgoing_entry *entry,
                                  const struct blob_source *source, struct error *err);

/* Not every remote can do what follows. */

struct remote_action {
    struct digest digest;
    bool skip_cache;
    uint64_t expected_memory; /* 0 if it is not known. */
};

/* Waits for as long as the remote stays alive. The response has a status of its own. */
MUST_CHECK Reapi__ExecuteResponse *remote_run_action(struct remote *remote,
                                                     const struct wait_limit *wait,
                                                     const struct remote_action *action,
                                                     struct arena *arena, struct error *err);
/* True if the action ran to its end. Missing inputs give ERR_NOT_FOUND. */
MUST_CHECK bool remote_response_check(const Reapi__ExecuteResponse *response, struct error *err);

/* Which results have been withdrawn since the request's cursor. In these three, the kind fills in
 * the request's instance name. */
MUST_CHECK Cubby__SyncResponse *remote_read_decisions(struct remote *remote,
                                                      const struct wait_limit *wait,
                                                      Cubby__SyncRequest *request,
                                                      struct arena *arena, struct error *err);
MUST_CHECK Cubby__DisputeResponse *remote_report_wrong(struct remote *remote,
                                                       const struct wait_limit *wait,
                                                       Cubby__DisputeRequest *request,
                                                       struct arena *arena, struct error *err);
MUST_CHECK Cubby__PatchResponse *remote_put_patches(struct remote *remote,
                                                    const struct wait_limit *wait,
                                                    Cubby__PatchRequest *request,
                                                    struct arena *arena, struct error *err);
/* Whether remote_read_decisions() has shown it to be a Cubby server. Such a server takes patches,
 * and files inlined in an entry. It refuses an entry whose blobs it lacks, with ERR_FAILED. */
bool remote_is_cubby(struct remote *remote);

/* Any method of a server that is safe to repeat, by name. The kind fills in the request's instance
 * name. */
struct rpc_unary;
MUST_CHECK void *remote_call(struct remote *remote, const struct rpc_unary *call,
                             const struct wait_limit *wait, struct arena *arena, struct error *err);
