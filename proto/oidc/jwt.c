#include "proto/oidc/jwt.h"

#include "common/text.h"

#include <cjose/cjose.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>

#define ALGORITHM "RS256"
/* cjose aborts on a misplaced '=', so it is given no text that has other characters than these. */
#define ALPHABET "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
#define LATEST_TIME 1e11 /* Far away, and small enough to be counted in milliseconds. */

enum {
    MAX_KEYS = 100,
    /* The lengths in base 64 of a modulus of 2,048 bits, and of one of 8,192. */
    SHORTEST_MODULUS = 342,
    LONGEST_MODULUS = 1367,
};

static const char *text_of(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

bool jwt_has_form(const char *text)
{
    return text_matches(text, LIST("ey*.*.*")); /* Base 64 for the start of a JSON object. */
}

/* The object in one of a token's parts, or NULL. Moves `rest` past the part and its dot. A name
 * that appears twice could mean one thing here and another to the library. */
static json_t *take_object(const char **rest)
{
    const char *part = *rest;
    size_t length = strspn(part, ALPHABET), size = 0;
    AUTO_FREE uint8_t *decoded = NULL;
    if (!length || part[length] != '.' ||
        !cjose_base64url_decode(part, length, &decoded, &size, NULL))
        return NULL;
    *rest += length + 1;
    json_auto_t *value = json_loadb((const char *)decoded, size, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(value) ? json_incref(value) : NULL;
}

bool jwt_parse(struct jwt *jwt, const char *text, struct error *err)
{
    *jwt = (struct jwt){0};
    if (strlen(text) > JWT_MAX_SIZE)
        return FAIL(err, ERR_DENIED, "the ID token is longer than %d bytes", JWT_MAX_SIZE);
    const char *rest = text;
    json_auto_t *header = take_object(&rest);
    if (!header || !(jwt->claims = take_object(&rest)))
        return FAIL(err, ERR_DENIED, "the ID token is malformed");
    if (!text_equal(text_of(header, "alg"), ALGORITHM))
        return FAIL(err, ERR_DENIED, "the ID token is not signed with " ALGORITHM);
    if (json_object_get(header, "crit"))
        return FAIL(err, ERR_DENIED, "the ID token needs an extension that is not supported");
    if (!*rest || rest[strspn(rest, ALPHABET)] ||
        !(jwt->signed_form = cjose_jws_import(text, strlen(text), NULL)))
        return FAIL(err, ERR_DENIED, "the ID token's signature is malformed");
    jwt->key_id = text_of(cjose_jws_get_protected(jwt->signed_form), "kid");
    return true;
}

void jwt_release(struct jwt *jwt)
{
    if (jwt->signed_form)
        cjose_jws_release(jwt->signed_form);
    json_decref(jwt->claims);
    *jwt = (struct jwt){0};
}

const char *jwt_text(const struct jwt *jwt, const char *claim, struct arena *arena)
{
    const json_t *value = json_object_get(jwt->claims, claim);
    if (json_is_integer(value))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    return json_string_value(value);
}

bool jwt_time(const struct jwt *jwt, const char *claim, int64_t *seconds)
{
    const json_t *value = json_object_get(jwt->claims, claim);
    double number = json_number_value(value);
    if (!json_is_number(value) || number < 0 || number > LATEST_TIME)
        return false;
    *seconds = (int64_t)number;
    return true;
}

bool jwt_is_for(const struct jwt *jwt, const char *audience)
{
    const json_t *named = json_object_get(jwt->claims, "aud");
    for (size_t i = 0; i < json_array_size(named); i++)
        if (text_equal(json_string_value(json_array_get(named, i)), audience))
            return true;
    return text_equal(json_string_value(named), audience);
}

const char *jwt_audience(const struct jwt *jwt)
{
    const json_t *named = json_object_get(jwt->claims, "aud");
    const char *first = json_string_value(json_is_array(named) ? json_array_get(named, 0) : named);
    return first ? first : "";
}

static bool is_absent_or(const json_t *key, const char *name, const char *value)
{
    return !json_object_get(key, name) || text_equal(text_of(key, name), value);
}

/* A key's number without its padding, which some issuers add. NULL unless it is base 64. */
static const char *number_of(struct arena *arena, const json_t *key, const char *name)
{
    const char *text = text_of(key, name);
    size_t length = text ? strspn(text, ALPHABET) : 0;
    return length && !text[length + strspn(text + length, "=")] ? arena_copy(arena, text, length)
                                                                : NULL;
}

/* The library sees only the two public numbers. */
static cjose_jwk_t *import_key(const json_t *key)
{
    AUTO(arena) arena = {0};
    const char *modulus = number_of(&arena, key, "n"), *exponent = number_of(&arena, key, "e");
    if (!text_equal(text_of(key, "kty"), "RSA") || !is_absent_or(key, "use", "sig") ||
        !is_absent_or(key, "alg", ALGORITHM) || !modulus || !exponent ||
        strlen(modulus) < SHORTEST_MODULUS || strlen(modulus) > LONGEST_MODULUS)
        return NULL;
    json_auto_t *numbers = json_pack("{s:s, s:s, s:s}", "kty", "RSA", "n", modulus, "e", exponent);
    return cjose_jwk_import_json(numbers, NULL);
}

bool jwt_keys_read(struct jwt_keys *keys, const json_t *set, struct error *err)
{
    const json_t *list = json_object_get(set, "keys");
    if (!json_is_array(list))
        return FAIL(err, ERR_CORRUPT, "it has no list of keys");
    if (json_array_size(list) > MAX_KEYS)
        return FAIL(err, ERR_LIMIT, "it has more than %d keys", MAX_KEYS);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const char *id = text_of(item, "kid");
        struct jwt_key key = {id ? arena_strdup(&keys->arena, id) : NULL, import_key(item)};
        if (key.key)
            PUSH(&keys->arena, &keys->all, key);
    }
    return true;
}

void jwt_keys_release(struct jwt_keys *keys)
{
    EACH (key, &keys->all)
        cjose_jwk_release(key->key);
    arena_release(&keys->arena);
    *keys = (struct jwt_keys){0};
}

const struct jwt_key *jwt_keys_find(const struct jwt_keys *keys, const struct jwt *jwt)
{
    EACH (key, &keys->all)
        if (jwt->key_id ? text_equal(key->id, jwt->key_id) : keys->all.count == 1)
            return key;
    return NULL;
}

bool jwt_is_signed_by(const struct jwt *jwt, const struct jwt_key *key)
{
    bool verified = cjose_jws_verify(jwt->signed_form, key->key, NULL);
    /* TLS on this thread would take what is left in OpenSSL's queue for an error of its own. */
    ERR_clear_error();
    return verified;
}
