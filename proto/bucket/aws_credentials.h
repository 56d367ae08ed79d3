/* Keeps AWS credentials, and renews them before they expire. One thread asks the sources, while the
 * others go on with the keys that are still good. The absence of keys, and a failure to get them,
 * are kept for a while too. */
#pragma once

#include "proto/bucket/aws_sources.h"

/* Set the first two fields, which are borrowed, and zero the rest. */
struct aws_credentials {
    struct http_client *client;
    const struct strings *env;

    pthread_mutex_t lock;
    pthread_cond_t renewed;
    struct arena arena;
    struct aws_keys keys;
    struct error failure;
    bool has_keys, renewing;
    int64_t renew_ms, doubted_ms; /* Since 1970, so that time in suspension counts. */
};

/* Copies the keys into the arena. */
MUST_CHECK bool aws_credentials_get(struct aws_credentials *credentials,
                                    const struct wait_limit *wait, struct arena *arena,
                                    struct aws_keys *keys, struct error *err);
/* Says that a server has refused these keys as expired or unknown. */
void aws_credentials_doubt(struct aws_credentials *credentials, const struct aws_keys *keys);
void aws_credentials_release(struct aws_credentials *credentials);
