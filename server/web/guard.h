/* Who may use the JSON routes: admins, from a script or from the dashboard's own pages. */
#pragma once

#include "server/web/exchange.h"

enum proof {
    PROOF_TOKEN,   /* "Authorization: Bearer", which no other site can make a browser send. */
    PROOF_SESSION, /* That, or a session's cookie and secret. */
    PROOF_COOKIE,  /* That, or the cookie alone. For links, which can send no header. */
};

/* Sets the exchange's `caller`. */
MUST_CHECK bool guard_admit(struct exchange *exchange, enum proof proof, struct error *err);

/* These two take an admitted exchange, and return the value of a Set-Cookie header. */
const char *guard_sign_in(struct exchange *exchange, const char **secret);
const char *guard_sign_out(struct exchange *exchange);
