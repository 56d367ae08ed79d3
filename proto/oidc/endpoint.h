/* The endpoints that hand out tokens and keys, and the rule for where either may travel. */
#pragma once

#include "proto/http/client.h"

#include <jansson.h>

/* Whether a URL's host is "localhost" or a loopback address, written as such. */
bool endpoint_is_loopback(const char *url);
/* Fails with ERR_INVALID unless the URL is https://, or http:// on loopback. */
MUST_CHECK bool endpoint_check(const char *url, struct error *err);

/* The JSON object at a URL that passes that check, which the caller must release. `bearer` may be
 * NULL. */
MUST_CHECK json_t *endpoint_get(struct http_client *client, const char *url, const char *bearer,
                                const struct wait_limit *wait, struct error *err);
