/* Who may use the JSON routes: admins, from a script or from the dashboard's own pages. */
#pragma once

#include "server/web/request.h"

enum credential {
    CREDENTIAL_TOKEN,   /* "Authorization: Bearer", which no other site can make a browser send. */
    CREDENTIAL_SESSION, /* That, or a session's cookie and secret. */
    CREDENTIAL_COOKIE,  /* That, or the cookie alone. For links, which can send no header. */
};

/* Sets the request's `caller`. */
MUST_CHECK bool auth_admit(struct http_request *request, enum credential credential,
                           struct error *err);

/* These two take an admitted request, and return the value of a Set-Cookie header. */
const char *auth_sign_in(struct http_request *request, const char **secret);
const char *auth_sign_out(struct http_request *request);
