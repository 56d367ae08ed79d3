/* Signs a CI job in to a Cubby server with the job's ID token: one that it was given, as on GitLab,
 * or one that GitHub hands out on request. Threads may share a sign-in.
 *
 * The token's audience is always the server's own URL, so no server gets a token that another would
 * take. A server gets none at all unless it says that it has rules for them. */
#pragma once

#include "proto/rpc/client.h"
#include "proto/wire/remote_config.h"

struct sign_in;

/* NULL if the job has no ID token, or the configuration has other credentials or forbids it. Copies
 * what it needs, and does not connect yet. */
struct sign_in *sign_in_new(const struct remote_config *config);
void sign_in_free(struct sign_in *sign_in); /* Accepts NULL. */

/* For a channel whose context is a sign-in. A token is renewed once half of its life is over, and
 * serves to its end if that fails. */
rpc_authorize_fn sign_in_authorize;
