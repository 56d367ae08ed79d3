/* Asks the usual sources of AWS credentials, in this order: variables, a web identity, the profile,
 * the container's endpoint, and the instance's metadata service. */
#pragma once

#include "proto/http/client.h"

struct aws_keys {
    const char *id, *secret, *token; /* No `id` means anonymous. `token` may be NULL. */
    const char *source;              /* For errors, such as "AWS_ACCESS_KEY_ID". */
    int64_t expires_ms;              /* Since 1970; 0 if they do not say. */
};

/* The first source that is set up decides: if it fails, so does this. Results live in the arena. */
MUST_CHECK bool aws_sources_ask(struct http_client *client, const struct strings *env,
                                const struct wait_limit *wait, struct arena *arena,
                                struct aws_keys *keys, struct error *err);
