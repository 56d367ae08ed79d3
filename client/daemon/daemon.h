/* The way to the local daemon. Threads may share it: each request takes an idle connection or opens
 * one. After one request has found the daemon unreachable, the others fail at once. */
#pragma once

#include "client/base/call.h"
#include "proto/wire/message.h"

typedef bool daemon_substitute_fn(void *context, const Local__Request *request, int passed,
                                  Local__Reply *reply, struct error *err);

struct daemon {
    struct call *call;
    bool after_others; /* It asks about earlier calls, whose last word may be on its way. */
    bool may_start;    /* Start a daemon if none answers. */
    daemon_substitute_fn *substitute; /* If set, it answers and there is no daemon. */
    void *context;
    bool finds_build; /* It sets `build` while it waits for its first reply, which costs no time. */
    Local__Membership *build;
    pthread_mutex_t lock;
    bool wants_replays; /* The shared server does. */
    VEC(int) idle;
    struct error lost;
    const char *store_trouble;  /* Why the store last failed to take or give something. */
    const char *remote_trouble; /* The latest warning about the shared server. */
    const char *too_slow;       /* Why the first look-up that was given up was. */
    uint64_t overspent_ms;      /* As in Request. */
};

/* Sends `request`, and `passed` with it unless that is -1. The reply lives in the call's arena. */
MUST_CHECK bool daemon_ask(struct daemon *daemon, Local__Request *request, int passed,
                           Local__Reply **reply, struct error *err);
/* A request that carries nothing but its kind. */
MUST_CHECK bool daemon_tell(struct daemon *daemon, Local__Request__CallCase kind,
                            Local__Reply **reply, struct error *err);

/* NULL on a miss or a failure. Small files come inlined. */
Local__Entry *daemon_get(struct daemon *daemon, const struct digest *key, bool shared);
Local__Put *daemon_put_message(struct arena *arena, const struct digest *key, Local__Entry *entry);
MUST_CHECK bool daemon_put(struct daemon *daemon, const struct digest *key, Local__Entry *entry,
                           struct error *err);
Local__Entry *daemon_entry(struct arena *arena, Local__Kind kind, struct bytes body);

/* Writes a blob from an entry or an execution to an empty file, or appends it to a buffer. */
MUST_CHECK bool daemon_fetch(struct daemon *daemon, Local__Blob *blob, int fd, struct error *err);
MUST_CHECK bool daemon_read(struct daemon *daemon, Local__Blob *blob, struct buf *out,
                            struct error *err);
/* Stores a file's contents, and returns the blob for an entry. */
MUST_CHECK bool daemon_store_file(struct daemon *daemon, const char *path, Local__Blob **blob,
                                  struct error *err);
MUST_CHECK bool daemon_store_bytes(struct daemon *daemon, struct bytes data, Local__Blob **blob,
                                   struct error *err);

void daemon_release(struct daemon *daemon);
