/* Sends requests to one S3 bucket: finds its address, signs with the present credentials, and turns
 * S3's errors into ours. Threads may share a client. */
#pragma once

#include "proto/bucket/aws_credentials.h"
#include "proto/bucket/bucket.h"

#include <stdatomic.h>

struct s3_client {
    struct arena arena;
    struct strings env;
    struct http_client *http;
    struct aws_credentials credentials;
    const char *bucket;
    const char *endpoint; /* NULL for AWS's own. */
    bool in_host;         /* The bucket's name goes before the host, and not in the path. */
    bool region_is_set;   /* Otherwise, the bucket's own is followed. */
    const char *_Atomic region;
    atomic_bool lacks_conditions;
};

MUST_CHECK bool s3_client_open(struct s3_client *client, const struct remote_config *config,
                               struct error *err);
void s3_client_release(struct s3_client *client); /* Also after a failed open. */
const char *s3_bucket_url(const struct s3_client *client, struct arena *arena);

struct s3_request {
    const char *method;
    const char *path;  /* The escaped key, or "" for the bucket. */
    const char *query; /* NAME=VALUE&..., sorted and escaped: old libcurl signs it as is. */
    const char *const *headers; /* May be NULL. No name may be the start of another's. */
    const char *condition;      /* A header that is dropped for a server that lacks conditions. */
    struct bytes body;
    const struct http_sink *sink;
    uint64_t max_size;
    bool truncates;
    bool replies_in_xml; /* Then even the status 200 may bring an error. */
};

/* Succeeds on 2xx, 304 and 416. A GET of a key that is merely refused is ERR_NOT_FOUND, since S3
 * says so of a missing key to a reader who may not list. */
MUST_CHECK bool s3_send(struct s3_client *client, const struct s3_request *request,
                        const struct wait_limit *wait, struct http_response *response,
                        struct error *err);
