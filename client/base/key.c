#include "client/base/key.h"

#include "proto/wire/release.h"

#include <endian.h>
#include <string.h>

static void start(struct key *key, unsigned version, const char *purpose)
{
    hasher_start(&key->hasher);
    key_add_number(key, "cubby", version);
    key_add_text(key, "purpose", purpose);
}

void key_start(struct key *key, const char *purpose)
{
    start(key, KEY_VERSION, purpose);
}

void key_start_lasting(struct key *key, const char *purpose)
{
    start(key, 1, purpose);
}

void key_add(struct key *key, const char *label, struct bytes value)
{
    uint64_t size = htole64(value.size);
    hasher_add(&key->hasher, label, strlen(label) + 1);
    hasher_add(&key->hasher, &size, sizeof size);
    hasher_add(&key->hasher, value.data, value.size);
}

void key_add_text(struct key *key, const char *label, const char *text)
{
    key_add(key, label, text ? (struct bytes){text, strlen(text) + 1} : bytes_of(""));
}

void key_add_number(struct key *key, const char *label, uint64_t number)
{
    uint64_t little = htole64(number);
    key_add(key, label, (struct bytes){(const char *)&little, sizeof little});
}

void key_add_digest(struct key *key, const char *label, const struct digest *digest)
{
    key_add(key, label, (struct bytes){(const char *)digest->hash, HASH_SIZE});
}

void key_add_list(struct key *key, const char *label, const struct strings *list)
{
    EACH (text, list)
        key_add_text(key, label, *text);
}

struct digest key_finish(struct key *key)
{
    return hasher_finish(&key->hasher);
}
