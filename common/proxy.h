/* Chooses the HTTP proxy for a remote from the usual variables, as docs/settings.md describes. gRPC
 * could read them itself, but the local daemon needs each caller's, and gRPC diverts loopback too.
 * No name is resolved here: the remote's may be known only to the proxy. */
#pragma once

#include "common/arena.h"

/* The value of the variable that applies to `url`, which is SCHEME://HOST[:PORT][/PATH]. NULL if
 * the remote is to be reached directly, and for s3://, where each endpoint has its own answer. */
const char *proxy_choose(struct arena *arena, const struct strings *env, const char *url);
bool proxy_is_loopback(struct arena *arena, const char *url); /* Whether it is on this machine. */
/* Such a value's HOST:PORT, without any user and password. */
const char *proxy_address(struct arena *arena, const char *proxy);
/* Such a value as http://HOST:PORT. NULL if it has another scheme, no host or a bad port. */
const char *proxy_url(struct arena *arena, const char *proxy);
/* Such a value's USER:PASSWORD in base64, as Basic authentication sends it. NULL without one. */
const char *proxy_login(struct arena *arena, const char *proxy);
