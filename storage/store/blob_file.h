/* The file that holds one blob: a header with a checksum, then zstd frames (docs/storage.md). Both
 * directions stream in constant memory, with plain bytes or with the frames themselves. */
#pragma once

#include "common/digest.h"
#include "common/file.h"

#include <xxhash.h>
#include <zstd.h>

enum encoding {
    ENCODING_PLAIN,
    ENCODING_ZSTD,
};

struct blob_writer {
    struct atomic_file out;
    struct digest expected;
    struct hasher hasher;
    XXH3_state_t *checksum;
    ZSTD_CCtx *compressor;   /* For plain input. */
    ZSTD_DCtx *decompressor; /* For zstd input, which is stored as it came. */
    bool frame_open;
    char *chunk;
    uint64_t stored;
};

/* Writes a temporary file beside `path`, for the caller to move. */
MUST_CHECK bool blob_writer_start(struct blob_writer *writer, const char *path,
                                  const struct digest *expected, enum encoding input,
                                  struct error *err);
/* These two fail with ERR_CORRUPT if the contents are not those expected. */
MUST_CHECK bool blob_writer_add(struct blob_writer *writer, struct bytes data, struct error *err);
MUST_CHECK bool blob_writer_finish(struct blob_writer *writer, struct error *err);
void blob_writer_release(struct blob_writer *writer); /* Safe on a zeroed writer. */

struct blob_reader {
    bool open;
    int fd;
    XXH3_state_t *checksum;
    ZSTD_DCtx *decompressor; /* NULL if the frames are passed on. */
    uint64_t expected_checksum, stored_left, plain_left;
    char *chunk;
    ZSTD_inBuffer input;
};

/* Takes `fd`, also on failure. */
MUST_CHECK bool blob_reader_start(struct blob_reader *reader, int fd, const struct digest *digest,
                                  enum encoding output, struct error *err);
/* Fills `out` unless the blob ends first. Damage gives ERR_CORRUPT before the last byte is
 * given. */
MUST_CHECK bool blob_reader_read(struct blob_reader *reader, char *out, size_t room, size_t *got,
                                 struct error *err);
void blob_reader_release(struct blob_reader *reader); /* Safe on a zeroed reader. */

/* Reads a whole file, and checks its SHA-256 too. Takes `fd`. Damage gives ERR_CORRUPT. */
MUST_CHECK bool blob_file_check(int fd, const struct digest *digest, struct error *err);
