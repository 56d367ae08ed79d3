/* The file of a pack: a heading with its version, records with checksums, and an end mark
 * (docs/storage.md). This module knows what lies where, and not what it means. Both directions
 * stream, and borrow the descriptor of a plain file. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

#include <xxhash.h>

enum {
    PACK_MAX_RECORDS = 4 << 20,
    PACK_MAX_ENTRY = 64 << 20,           /* Of its record. */
    PACK_MAX_FILES = 1024,               /* Of one entry. */
    PACK_MAX_RELATED = 4096 * HASH_SIZE, /* Bytes of keys, which each hit would carry. */
    PACK_PIECE_SIZE = 256 << 10,
};

enum pack_record_type {
    PACK_BLOB = 'b',  /* A pack_blob_name, and zstd frames. */
    PACK_ENTRY = 'e', /* An envelope, and the keys of related entries. */
    PACK_END = 'z',   /* Empty. */
};

struct pack_blob_name {
    uint8_t hash[HASH_SIZE];
    uint64_t size; /* Little-endian. */
};

struct pack_writer {
    int fd;
    uint64_t size, records; /* Of those that are whole. */
    uint64_t record_size;
    XXH3_state_t *checksum;
    struct buf pending;
};

MUST_CHECK bool pack_writer_start(struct pack_writer *writer, int fd, struct error *err);
/* A record is begun, gets exactly `size` bytes, and is then ended or abandoned. */
void pack_record_begin(struct pack_writer *writer, enum pack_record_type type, uint64_t size);
MUST_CHECK bool pack_record_add(struct pack_writer *writer, struct bytes data, struct error *err);
MUST_CHECK bool pack_record_end(struct pack_writer *writer, struct error *err);
MUST_CHECK bool pack_record_abandon(struct pack_writer *writer, struct error *err);
MUST_CHECK bool pack_record_write(struct pack_writer *writer, enum pack_record_type type,
                                  struct bytes data, struct error *err);
void pack_writer_release(struct pack_writer *writer); /* Safe on a zeroed writer. */

/* Where a record's contents lie. */
struct pack_span {
    uint64_t offset, size;
};

struct pack_blob {
    struct digest digest;
    struct pack_span frames;
};

struct pack_index {
    uint64_t size; /* Of the file. */
    VEC(struct pack_blob) blobs;
    VEC(struct pack_span) entries;
};

/* Reads the whole file, and checks its form and its checksums. A file that is no pack, or is cut
 * short, fails at once. Fails with ERR_CORRUPT, ERR_LIMIT, or ERR_UNSUPPORTED for a later format.
 */
MUST_CHECK bool pack_index_read(struct arena *arena, int fd, struct pack_index *index,
                                struct error *err);
/* Moves up to `most` bytes from the start of `rest` into `out`, which it empties first. */
MUST_CHECK bool pack_read(int fd, struct pack_span *rest, size_t most, struct buf *out,
                          struct error *err);
