/* A signed entry is one file: an envelope with its writer's Statement, and then the entry's blobs
 * as zstd frames. So a hit needs no further request, and an entry cannot outlive its files. Only
 * blobs that would make it too large lie apart, under their digests. */
#pragma once

#include "common/digests.h"
#include "proto/signed/envelope.h"
#include "proto/wire/blobs.h"
#include "proto/wire/message.h"

enum {
    SIGNED_ENTRY_MAX_STORED = 16 << 20, /* Of the frames. */
    SIGNED_ENTRY_MAX_SIZE = 64 << 20,
};

extern const struct envelope_type signed_entry_type;

/* An entry that is to be written. */
struct outgoing_entry {
    struct digest action;
    const uint8_t *key; /* Of one of the client's entries; else NULL. */
    Reapi__ActionResult *result;
    struct digests blobs; /* Those that the result needs, in the store. */
    struct bytes body;    /* One more, in memory, or empty. It is the result's first file. */

    /* Its provenance, which only a bucket or a pack takes from here. All may be zeroed. */
    const Cubby__Claims *claims;
    struct bytes origin;
    struct strings built_on;
    const char *author;
};

struct signed_entry {
    struct bytes envelope, stored; /* The two parts of the file. */
    struct public_key signer;
    const Cubby__Statement *statement; /* Its `claims` are set. */
    size_t statement_size;
    struct digest action, id;
    Reapi__ActionResult *result;
    struct digests apart;
};

/* A statement with all but the blobs. */
Cubby__Statement *signed_entry_start(struct arena *arena, const struct outgoing_entry *entry,
                                     const char *namespace_name);
/* Adds the blobs to the statement, and appends the file. With a NULL `source`, all lie apart. */
MUST_CHECK bool signed_entry_pack(struct arena *arena, Cubby__Statement *statement,
                                  const struct digests *blobs, const struct blob_source *source,
                                  const struct private_key *key, struct buf *out,
                                  struct error *err);

/* Borrows `file`, of which the envelope is enough. Fails as envelope_open() does. */
MUST_CHECK bool signed_entry_open(struct arena *arena, struct bytes file,
                                  const struct keyring *keyring, struct signed_entry *entry,
                                  struct error *err);
/* Fails with ERR_DENIED if it was made for another namespace, or if the keyring does not accept its
 * signer, or a signer of what it was built from. */
MUST_CHECK bool signed_entry_check(const struct signed_entry *entry, const struct keyring *keyring,
                                   const char *namespace_name, struct error *err);
/* Fails with ERR_CORRUPT unless all of its frames are there, unchanged. */
MUST_CHECK bool signed_entry_check_stored(const struct signed_entry *entry, struct error *err);
/* Checks the frames, and gives them to a sink that takes zstd. */
MUST_CHECK bool signed_entry_deliver(const struct signed_entry *entry, const struct blob_sink *sink,
                                     struct error *err);

/* Only a later decision can have withdrawn what its writer used. Between 1 and the present. */
int64_t signed_entry_since_ms(const struct signed_entry *entry);

struct public_keys {
    struct public_key *items;
    size_t count, capacity;
};

/* Its signer, and then the signers of what it was built from. */
struct public_keys signed_entry_signers(struct arena *arena, const struct signed_entry *entry);
