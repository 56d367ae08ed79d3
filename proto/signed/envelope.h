/* An envelope is how a signed message starts a file: a heading such as "cubby-entry 1\n", a length
 * in four little-endian bytes, and a Signed message of that length. */
#pragma once

#include "proto/signed/key.h"

#include <signed.pb-c.h>

enum {
    ENVELOPE_MAX_CONTENT = 40 << 20 /* Packed, and not compressed. */
};

struct envelope_type {
    const char *word; /* The heading, without its version. */
    const ProtobufCMessageDescriptor *content;
};

struct envelope {
    struct bytes bytes; /* All of it. Whatever follows it in the file is not its business. */
    struct public_key signer;
    void *content;
    size_t content_size; /* Packed, and not compressed. */
};

/* Appends. With a NULL `key`, it is not signed. Fails with ERR_LIMIT if the content is too large.
 */
MUST_CHECK bool envelope_pack(const struct envelope_type *type, const ProtobufCMessage *content,
                              const struct private_key *key, struct buf *out, struct error *err);
/* The size of the envelope that `start` starts, or 0 if it does not start like one. */
uint64_t envelope_size(const struct envelope_type *type, struct bytes start);
/* Checks the signature, and then reads the content. Borrows `file`. Fails with ERR_CORRUPT, with
 * ERR_UNSUPPORTED for another version, and with ERR_DENIED if the keyring does not accept the
 * signer, which is then set. With a NULL `keyring`, any signer will do. */
MUST_CHECK bool envelope_open(struct arena *arena, const struct envelope_type *type,
                              struct bytes file, const struct keyring *keyring,
                              struct envelope *envelope, struct error *err);
