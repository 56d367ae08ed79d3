/* The requests of the local socket (proto/local.proto), and the state that they work on. */
#pragma once

#include "server/agent/upload_batch.h"
#include "server/agent/upload_queue.h"
#include "server/core/build_store.h"

enum {
    DEFAULT_STOP_MS = 60 * 1000
};

/* What all connections share. */
struct agent {
    struct local_cache cache;
    struct counters counters;
    struct remote_pool remotes;
    struct upload_queue uploads;
    struct file_uploads file_uploads;
    struct build_store *builds;
    _Atomic int64_t zeroed_ns; /* When the counters last were, or 0. */
    _Atomic uint64_t idle_ms;
    atomic_bool idle_is_default;
    atomic_bool stopping;
};

MUST_CHECK bool agent_open(struct agent *agent, const char *dir, struct error *err);
/* Cancels uploads and closes the store. Safe on a zeroed agent. */
void agent_release(struct agent *agent);

/* Fills in the uploads that wait for that destination, or for any if it is NULL. */
void agent_report_uploads(struct agent *agent, const struct digest *destination,
                          Local__Status *status);

/* One connection, and the settings of its last Session. */
struct caller {
    struct agent *agent;
    int socket_fd;
    struct pooled_remote *remote; /* NULL if none is set. */
    struct digest destination;    /* Of its uploads, if it has a remote. */
    int64_t timeout_ms, grace_ms;
    bool read_only, require_worker;
    char *trust_keys; /* NULL if the setting is empty. */
};

void caller_release(struct caller *caller);
bool caller_has_hung_up(void *context); /* Or the daemon is stopping. Takes a caller. */

struct local_request {
    struct caller *caller;
    struct local_cache *cache;
    const Local__Request *message;
    int passed; /* The descriptor that came with it, or -1. */
    struct arena *arena;
    Local__Reply *reply;
    bool blames_remote; /* A failure from here on is counted as the remote's. */
};

/* Fills the reply, with an error if need be. */
void request_handle(struct local_request *request);
/* Before the daemon stops: lets what waits be uploaded with the caller's settings, for as long as
 * the request allows. */
void request_prepare_stop(struct caller *caller, const Local__Request *request);
MUST_CHECK bool request_check_key(ProtobufCBinaryData key, struct error *err);
MUST_CHECK bool request_check_passed(const struct local_request *request, struct error *err);

/* remote_requests.c */

/* Copies the entry that a Get asks for from the remote into the local cache. If that is not
 * worth the wait, it fails with ERR_NOT_FOUND, and the reply says why. */
MUST_CHECK bool request_fetch_entry(struct local_request *request, struct error *err);
MUST_CHECK bool request_find_missing(struct local_request *request, struct error *err);
MUST_CHECK bool request_upload(struct local_request *request, struct error *err);
MUST_CHECK bool request_execute(struct local_request *request, struct error *err);
MUST_CHECK bool request_check_remote(struct local_request *request, struct error *err);

/* wrong_results.c */

/* For a Put with `verify`. True if the stored entry agrees with the new one, and so stays. */
bool request_verify(struct local_request *request);
MUST_CHECK bool request_doubt(struct local_request *request, struct error *err);

/* pack_export.c and pack_import.c */

MUST_CHECK bool request_export(struct local_request *request, struct error *err);
/* If it fails because of the pack, the cache has the entries that it had before. */
MUST_CHECK bool request_import(struct local_request *request, struct error *err);

/* build_requests.c */

void agent_open_builds(struct agent *agent, const char *dir);
void agent_end_builds(struct agent *agent); /* Those that no setting has named. */
void request_record_call(const struct local_request *request); /* Of a Finish. */
MUST_CHECK bool request_list_builds(struct local_request *request, struct error *err);
MUST_CHECK bool request_get_build(struct local_request *request, struct error *err);
