/* One HTTP request and its answer. Private to server/web/. */
#pragma once

#include "server/web/http.h"

#include <jansson.h>
#include <microhttpd.h>

enum {
    MAX_BODY = 64 << 10
};

struct http_request {
    struct http *http;
    struct MHD_Connection *connection;
    struct arena arena;
    const char *method, *path;
    struct buf body;
    size_t body_size; /* Above MAX_BODY, `body` is not whole. */
    struct identity caller;

    unsigned status; /* Of a failure too, where the error's own code does not say it. */
    struct MHD_Response *response;
};

void http_request_release(struct http_request *request);

const char *http_header(const struct http_request *request, const char *name);    /* Or NULL. */
const char *http_parameter(const struct http_request *request, const char *name); /* Or "". */
const char *http_peer(struct http_request *request); /* Without the port. */

/* Takes `response`, which may be NULL, and adds the headers that every answer has. */
void http_respond(struct http_request *request, unsigned status, const char *type,
                  struct MHD_Response *response);
void http_reply(struct http_request *request, unsigned status, const char *type, struct bytes body);
void http_reply_json(struct http_request *request, unsigned status, json_t *body); /* Takes it. */
void http_add_header(struct http_request *request, const char *name, const char *value);
