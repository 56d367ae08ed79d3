/* The low-level SHA256 calls are used on purpose: OpenSSL's first EVP call takes longer than a
 * whole cache hit. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include "common/digest.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static const char hex_digits[] = "0123456789abcdef";

void hasher_start(struct hasher *hasher)
{
    SHA256_Init(&hasher->state);
    hasher->size = 0;
}

void hasher_add(struct hasher *hasher, const void *data, size_t size)
{
    SHA256_Update(&hasher->state, data, size);
    hasher->size += size;
}

struct digest hasher_finish(struct hasher *hasher)
{
    struct digest digest = {.size = hasher->size};
    SHA256_Final(digest.hash, &hasher->state);
    return digest;
}

struct digest digest_of(struct bytes data)
{
    struct hasher hasher;
    hasher_start(&hasher);
    hasher_add(&hasher, data.data, data.size);
    return hasher_finish(&hasher);
}

bool digest_of_fd(int fd, struct digest *digest, struct error *err)
{
    char chunk[64 * 1024];
    struct hasher hasher;
    hasher_start(&hasher);
    for (ssize_t got; (got = pread(fd, chunk, sizeof chunk, (off_t)hasher.size)) != 0;) {
        if (got > 0)
            hasher_add(&hasher, chunk, (size_t)got);
        else if (errno != EINTR)
            return FAIL_ERRNO(err, "cannot read");
    }
    *digest = hasher_finish(&hasher);
    return true;
}

bool digest_of_file(const char *path, struct digest *digest, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open %s", path);
    return digest_of_fd(fd, digest, err) || FAIL_IN(err, "%s", path);
}

bool digest_equal(const struct digest *left, const struct digest *right)
{
    return left->size == right->size && memcmp(left->hash, right->hash, HASH_SIZE) == 0;
}

struct digest_hex digest_hex(const struct digest *digest)
{
    struct digest_hex hex = {0};
    for (size_t i = 0; i < HASH_SIZE; i++) {
        hex.text[2 * i] = hex_digits[digest->hash[i] >> 4];
        hex.text[2 * i + 1] = hex_digits[digest->hash[i] & 15];
    }
    return hex;
}

struct digest_hex digest_hex_of(struct bytes data)
{
    struct digest digest = digest_of(data);
    return digest_hex(&digest);
}

bool digest_parse(struct digest *digest, struct bytes hex, int64_t size, struct error *err)
{
    if (size < 0)
        return FAIL(err, ERR_INVALID, "a digest has a negative size");
    *digest = (struct digest){.size = (uint64_t)size};
    for (size_t i = 0; i < HASH_HEX_SIZE; i++) {
        const char *digit =
            hex.size == HASH_HEX_SIZE && hex.data[i] ? strchr(hex_digits, hex.data[i]) : NULL;
        if (!digit)
            return FAIL(err, ERR_INVALID, "a SHA-256 hash must be 64 lower-case hex digits");
        digest->hash[i / 2] = (uint8_t)(digest->hash[i / 2] << 4 | (digit - hex_digits));
    }
    return true;
}
