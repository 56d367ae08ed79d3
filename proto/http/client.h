/* An HTTP client. Only this folder knows libcurl's API. Threads may share a client, which
 * keeps its connections open between requests. It follows no redirect, and reads no variable of
 * this process. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "proto/wire/wait.h"

/* All may be left zeroed. */
struct http_config {
    const char *ca, *certificate, *key; /* PEM text. Without `ca`, the system's authorities. */
    struct strings env;                 /* For proxies, SSL_CERT_FILE and SSL_CERT_DIR. */
};

/* Takes a body in pieces. `start` is called before the first piece of each try. */
struct http_sink {
    bool (*start)(void *context, struct error *err);
    bool (*write)(void *context, struct bytes piece, struct error *err);
    void *context;
};

/* Gives a body of `size` bytes in pieces. `start` is called before each try. */
struct http_source {
    bool (*start)(void *context, struct error *err);
    bool (*read)(void *context, char *out, size_t room, size_t *got, struct error *err);
    void *context;
    uint64_t size;
};

struct http_request {
    const char *method, *url;
    struct strings headers; /* "Name: value" */
    struct bytes body;
    const struct http_source *source; /* In place of `body`. */
    const struct http_sink *sink;     /* For the body of a success, in place of the response's. */
    uint64_t max_size;                /* Of that body, beyond which ERR_LIMIT; 0 if unwanted. */
    bool truncates;                   /* A larger one is cut at `max_size` instead. */
    const char *user, *password;      /* For basic authentication, or for `sigv4`. */
    const char *sigv4;                /* Such as "aws:amz:REGION:s3". */
    bool no_proxy, no_retry;
};

struct http_response {
    long status;
    struct buf body; /* Of a status other than 2xx, the first few KiB. */
    struct arena arena;
    struct strings headers;
};

void http_response_release(struct http_response *response); /* Safe on a zeroed response. */
/* NULL if it has none. Letter case does not matter. */
const char *http_response_header(const struct http_response *response, const char *name);
int64_t http_response_modified_ms(const struct http_response *response); /* 0 if it does not say. */

struct http_client;

struct http_client *http_client_new(const struct http_config *config); /* Copies it. */
void http_client_free(struct http_client *client);                     /* Accepts NULL. */

/* True if a whole response came, whatever its status. A connection that breaks, and the statuses
 * 408, 429 and 5xx other than 501, are tried again a few times with growing pauses, for as long as
 * the wait's timeout. Fails with ERR_UNAVAILABLE if the server cannot be reached, is silent, or
 * sends less than 1 kB a second. With `sigv4` and an old libcurl, it fails with ERR_UNSUPPORTED. */
MUST_CHECK bool http_send(struct http_client *client, const struct http_request *request,
                          const struct wait_limit *wait, struct http_response *response,
                          struct error *err);
/* The error code that suits a status other than 2xx. */
enum error_code http_status_code(long status);

const char *http_escape(struct arena *arena, const char *text); /* For one part of a URL. */
