/* One HTTP request and its answer. Private to server/web/. */
#pragma once

#include "server/web/http.h"

#include <jansson.h>
#include <microhttpd.h>

enum {
    MAX_BODY = 64 << 10
};

struct exchange {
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

void exchange_release(struct exchange *exchange);

const char *exchange_header(const struct exchange *exchange, const char *name);    /* Or NULL. */
const char *exchange_parameter(const struct exchange *exchange, const char *name); /* Or "". */
const char *exchange_peer(struct exchange *exchange); /* Without the port. */

/* Takes `response`, which may be NULL, and adds the headers that every answer has. */
void exchange_respond(struct exchange *exchange, unsigned status, const char *type,
                      struct MHD_Response *response);
void exchange_reply(struct exchange *exchange, unsigned status, const char *type,
                    struct bytes body);
void exchange_reply_json(struct exchange *exchange, unsigned status, json_t *body); /* Takes it. */
void exchange_add_header(struct exchange *exchange, const char *name, const char *value);
