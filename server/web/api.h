/* The JSON routes (docs/operations.md). Private to server/web/. */
#pragma once

#include "server/web/request.h"

#define API_PREFIX "/api/"

void api_answer(struct http_request *request); /* For a path with that prefix. */
