/* The format of the ledger's files: a header, then frames that each hold one event
 * (docs/storage.md). Private to storage/. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

#include <ledger.pb-c.h>

enum {
    BOOK_NAME_SIZE = 32, /* The ledger's name, in hex. */
    BOOK_HEADER_SIZE = 48,
};

struct book_name {
    char text[BOOK_NAME_SIZE + 1];
};

void book_add_header(struct buf *out, const struct book_name *name);
/* Fails with ERR_CORRUPT, or with ERR_UNSUPPORTED for a later format. */
MUST_CHECK bool book_read_header(struct bytes file, struct book_name *name, struct error *err);

struct book_frame {
    uint64_t serial;
    bool compressed;
    struct bytes whole, payload;
};

/* Framing takes two steps, so that the costly one needs no lock. The first gives the frame all but
 * its serial and checksum. */
MUST_CHECK bool book_frame_start(struct buf *out, struct bytes packed, struct error *err);
void book_frame_finish(struct buf *frame, uint64_t serial);

/* Reads the frames of a file in memory, and steps over damage. Set `file`, and perhaps `offset`. */
struct book_scan {
    struct bytes file;
    size_t offset;   /* The end of the last good frame. */
    uint64_t serial; /* Its serial. */
    size_t gaps;     /* Damaged stretches before it. */
};

bool book_next(struct book_scan *scan, struct book_frame *frame);
/* After the last frame: whether what is left is more than an append that was cut short. */
bool book_tail_damaged(const struct book_scan *scan);

/* The frame at `offset`, if it is whole and has this serial. */
bool book_read(int fd, uint64_t offset, uint64_t serial, struct arena *arena,
               struct book_frame *frame);
/* NULL if the payload is no event. */
Cubby__Event *book_event(const struct book_frame *frame, struct arena *arena, struct bytes *packed);

/* On failure the file is cut back to `offset`. */
MUST_CHECK bool book_write(int fd, uint64_t offset, struct bytes data, struct error *err);
/* Replaces a file atomically, and syncs it and its folder. */
MUST_CHECK bool book_replace(const char *path, struct bytes data, struct error *err);
MUST_CHECK bool book_sync_folder(const char *path, struct error *err);
