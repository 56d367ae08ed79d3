/* AWS's settings, as its own tools read them: a variable, or else a key of the profile that
 * AWS_PROFILE names in ~/.aws/credentials or ~/.aws/config. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct aws_settings {
    struct arena *arena;
    const struct strings *env;
    const char *profile;
    struct strings keys; /* KEY=VALUE, or PARENT.KEY=VALUE for a nested one. The first counts. */
};

/* Fails if a file is malformed, or if AWS_PROFILE names a profile that neither has. */
MUST_CHECK bool aws_settings_read(struct aws_settings *settings, struct arena *arena,
                                  const struct strings *env, struct error *err);
/* Either name may be NULL. An empty value counts as none. */
const char *aws_setting(const struct aws_settings *settings, const char *variable, const char *key);

/* `region` is NULL if none is set. */
MUST_CHECK bool aws_region(const struct aws_settings *settings, const char **region,
                           struct error *err);
bool aws_is_region(const char *text);
/* The URL that AWS_ENDPOINT_URL_`service` or AWS_ENDPOINT_URL gives, or NULL for AWS's own. */
MUST_CHECK bool aws_endpoint(const struct aws_settings *settings, const char *service,
                             const char **url, struct error *err);
/* Checks an http:// or https:// URL that `name` gives, and drops any slash at its end. */
MUST_CHECK bool aws_url(struct arena *arena, const char *name, const char **url, struct error *err);
/* Such as "https://s3.eu-west-1.amazonaws.com". `region` may be NULL. */
const char *aws_own_endpoint(struct arena *arena, const char *service, const char *region);
