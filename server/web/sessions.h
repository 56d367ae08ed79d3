/* The browsers that are signed in. Sessions live in memory and hold only hashes: of the token that
 * opened one, and of its two random values. A zeroed table is empty, and threads may share it. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

enum {
    MAX_SESSIONS = 256, /* One more ends the oldest. */
    SESSION_SECONDS = 12 * 60 * 60,
};

struct session {
    struct digest cookie, secret, token;
    int64_t ends_ms; /* On the steady clock. 0 in a free slot. */
};

struct sessions {
    pthread_mutex_t lock;
    struct session slots[MAX_SESSIONS];
};

/* The cookie is out of the page's reach. The secret is known to the page alone: a browser sends the
 * cookie to every port of the host, and with requests that other pages there make. */
struct session_keys {
    const char *cookie, *secret;
};

struct session_keys sessions_open(struct sessions *sessions, const struct digest *token,
                                  int64_t now_ms, struct arena *arena);
MUST_CHECK bool sessions_find(struct sessions *sessions, const char *cookie, int64_t now_ms,
                              struct session *session);
bool session_has_secret(const struct session *session, const char *secret); /* Accepts NULL. */
void sessions_close(struct sessions *sessions, const char *cookie);
