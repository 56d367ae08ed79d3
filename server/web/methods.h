/* The methods of cubby.v1.Trust, for a caller whom the guard has admitted. Private to
 * server/web/. */
#pragma once

#include "server/web/request.h"

/* Takes the request from the body, and answers with the reply, both as JSON. */
MUST_CHECK bool methods_call(struct http_request *request, const char *name, struct error *err);
/* Answers with a file that a report pins, as an attachment. */
MUST_CHECK bool methods_download(struct http_request *request, const char *hash, struct error *err);
