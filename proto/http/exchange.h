/* One try of a request. Private to proto/http/. */
#pragma once

#include "proto/http/client.h"

#include <curl/curl.h>

/* What all requests of a client share. */
struct http_setup {
    struct http_config config;
    const char *ca_file, *ca_folder;
};

/* A multi handle owns the connections, and lets a request be cancelled at any moment. */
struct curl_handles {
    CURLM *multi;
    CURL *easy;
};

/* True if a whole response came. Sets `transient` if another try may go better. The caller resets
 * the easy handle afterwards. */
MUST_CHECK bool http_exchange(const struct http_setup *setup, struct curl_handles handles,
                              const struct http_request *request, const struct wait_limit *wait,
                              struct http_response *response, bool *transient, struct error *err);
