/* The JSON routes (docs/operations.md). Private to server/web/. */
#pragma once

#include "server/web/exchange.h"

#define API_PREFIX "/api/"

void api_answer(struct exchange *exchange); /* For a path with that prefix. */
