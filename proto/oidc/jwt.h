/* JSON Web Tokens and their keys, and the only code that knows cjose's API. The one algorithm is
 * RS256, which OpenID Connect requires of every issuer. No error quotes a token. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

#include <jansson.h>

enum {
    JWT_MAX_SIZE = 7000 /* gRPC allows 8 KiB for all of a call's headers. */
};

struct jwt {
    struct _cjose_jws_int *signed_form;
    const char *key_id; /* May be NULL. */
    json_t *claims;     /* An object. Anyone's word, until jwt_is_signed_by() says otherwise. */
};

/* Whether a bearer token is meant as a JWT. It may still be malformed. */
bool jwt_has_form(const char *text);
/* Fails with ERR_DENIED if it is too long or malformed, or has another algorithm. */
MUST_CHECK bool jwt_parse(struct jwt *jwt, const char *text, struct error *err);
void jwt_release(struct jwt *jwt); /* Safe on a zeroed one, and after a failure. */

/* A claim that is a string, a whole number or a boolean, as text. Otherwise NULL. */
const char *jwt_text(const struct jwt *jwt, const char *claim, struct arena *arena);
/* A claim in seconds since 1970. False if it is absent, or no such time. */
MUST_CHECK bool jwt_time(const struct jwt *jwt, const char *claim, int64_t *seconds);
bool jwt_is_for(const struct jwt *jwt, const char *audience);
/* Its first audience, for a message. */
const char *jwt_audience(const struct jwt *jwt);

struct jwt_key {
    const char *id; /* May be NULL. */
    struct _cjose_jwk_int *key;
};

/* An issuer's public keys. A zeroed set is empty. */
struct jwt_keys {
    struct arena arena;
    VEC(struct jwt_key) all;
};

/* Reads a JWK set, and passes over all but RSA keys for signatures of at least 2,048 bits. */
MUST_CHECK bool jwt_keys_read(struct jwt_keys *keys, const json_t *set, struct error *err);
void jwt_keys_release(struct jwt_keys *keys);
/* The key that the token names, or the only one if it names none. NULL if there is no such key. */
const struct jwt_key *jwt_keys_find(const struct jwt_keys *keys, const struct jwt *jwt);
MUST_CHECK bool jwt_is_signed_by(const struct jwt *jwt, const struct jwt_key *key);
