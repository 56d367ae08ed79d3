/* The Ed25519 keys that sign entries and decisions. A public key is one word, which binds a name, a
 * role and the time of its making to the key itself:
 *
 *     cubby-key-1:NAME:ROLE:MILLISECONDS:HEX
 *
 * A private key's file has one line: "cubby-private-key-1:", the secret in hex, ":" and the public
 * key. No error quotes a secret. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

/* Stands for the name and the key of whoever wrote an entry that has no signature. */
#define UNSIGNED "unsigned"

enum {
    KEY_SIZE = 32,
    SIGNATURE_SIZE = 64
};

struct public_key {
    const char *text, *name;
    bool admin;
    int64_t made_ms;
    uint8_t bytes[KEY_SIZE];
};

struct private_key {
    struct public_key public;
    uint8_t secret[KEY_SIZE];
};

/* Also takes UNSIGNED, which has no bytes. */
MUST_CHECK bool public_key_read(struct arena *arena, const char *text, struct public_key *key,
                                struct error *err);
MUST_CHECK bool public_key_verifies(const struct public_key *key, struct bytes message,
                                    struct bytes signature);

MUST_CHECK bool private_key_make(struct arena *arena, const char *name, bool admin,
                                 struct private_key *key, struct error *err);
MUST_CHECK bool private_key_read(struct arena *arena, const char *text, struct private_key *key,
                                 struct error *err);
const char *private_key_text(struct arena *arena, const struct private_key *key);
struct bytes private_key_sign(struct arena *arena, const struct private_key *key,
                              struct bytes message);

/* The settings `sign_key` and `trust_keys`. */
struct keyring {
    const struct private_key *own;  /* May be NULL. */
    VEC(struct public_key) trusted; /* If there are none, every writer is. */
};

/* Takes the text of a private key's file, and a list of public keys. Each may be NULL or empty. */
MUST_CHECK bool keyring_read(struct arena *arena, const char *sign_key, const char *trust_keys,
                             struct keyring *keyring, struct error *err);
bool keyring_accepts(const struct keyring *keyring, const char *signer);

/* What stands in a list of withdrawn ids for all that the keys of this name have signed. */
struct digest writer_id(const char *name);
