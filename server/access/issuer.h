/* The public keys of one OpenID Connect issuer. A thread of its own fetches them: at the start,
 * every few minutes, and when a token names a key that is not among them. However many tokens do
 * that, they cause one fetch in five seconds. The keys stay while the issuer cannot be reached. */
#pragma once

#include "proto/oidc/jwt.h"

#include <stdatomic.h>

struct issuer;

/* Called before a wait for another machine. */
struct wait_notice {
    void (*give)(void *context); /* May be NULL. */
    void *context;
};

/* Adds one to `changes` whenever the keys are other than they were. */
MUST_CHECK struct issuer *issuer_start(const char *url, atomic_uint *changes, struct error *err);
void issuer_stop(struct issuer *issuer); /* Once nobody else uses it. */
const char *issuer_url(const struct issuer *issuer);
/* An issuer that is not in use is asked for nothing. */
void issuer_set_in_use(struct issuer *issuer, bool in_use);

/* Waits only if the token's key is unknown, and then for two seconds at most. Fails with
 * ERR_UNAVAILABLE if the key may yet turn out to be the issuer's, and otherwise with ERR_DENIED. */
MUST_CHECK bool issuer_verify(struct issuer *issuer, const struct jwt *jwt,
                              struct wait_notice notice, struct error *err);
