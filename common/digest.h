/* SHA-256 with a length, which names everything that is shared. */
#pragma once

#include "common/buf.h"
#include "common/error.h"

#include <openssl/sha.h>

enum {
    HASH_SIZE = 32,
    HASH_HEX_SIZE = 64
};

struct digest {
    uint8_t hash[HASH_SIZE];
    uint64_t size;
};

struct digest_hex {
    char text[HASH_HEX_SIZE + 1];
};

struct hasher {
    SHA256_CTX state;
    uint64_t size;
};

void hasher_start(struct hasher *hasher);
void hasher_add(struct hasher *hasher, const void *data, size_t size);
struct digest hasher_finish(struct hasher *hasher);

struct digest digest_of(struct bytes data);
/* Hashes a whole file without moving its offset. */
MUST_CHECK bool digest_of_fd(int fd, struct digest *digest, struct error *err);
MUST_CHECK bool digest_of_file(const char *path, struct digest *digest, struct error *err);
bool digest_equal(const struct digest *left, const struct digest *right);
struct digest_hex digest_hex(const struct digest *digest);
struct digest_hex digest_hex_of(struct bytes data);
/* Accepts exactly 64 lower-case hex digits and a size that is not negative. */
MUST_CHECK bool digest_parse(struct digest *digest, struct bytes hex, int64_t size,
                             struct error *err);
