/* A segment is one append-only file of the ledger: a header, then frames that each hold one event
 * and a checksum. Its other files are framed in the same way. docs/storage.md has the format. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"

#include <ledger.pb-c.h>

enum {
    LEDGER_NAME_SIZE = 32, /* Hex digits. */
    SEGMENT_HEADER_SIZE = 48,
};

struct ledger_name {
    char text[LEDGER_NAME_SIZE + 1];
};

struct location {
    uint64_t serial, offset; /* Of an event, and of its frame in its segment. */
};

struct range {
    uint64_t after, before; /* Serials, exclusive. */
    bool oldest_first;
};

/* The first matches in a range's order. Fewer than `limit` means that there are no more. */
struct locations {
    struct location *items;
    size_t count, limit;
};

/* What the frames hold. It is the third byte of the file. */
enum segment_kind {
    SEGMENT_EVENTS = 'L',
    SEGMENT_FETCHES = 'F',
    SEGMENT_CLOCK = 'T',
};

void segment_add_header(struct buf *out, enum segment_kind kind, const struct ledger_name *name);
/* Fails with ERR_CORRUPT, or with ERR_UNSUPPORTED for a later format. */
MUST_CHECK bool segment_read_header(struct bytes file, enum segment_kind kind,
                                    struct ledger_name *name, struct error *err);

struct segment_frame {
    uint64_t serial;
    bool compressed;
    struct bytes whole, payload;
};

/* Framing takes two steps, so that the costly one needs no lock. The first gives the frame all but
 * its serial and checksum. */
MUST_CHECK bool segment_frame_start(struct buf *out, struct bytes packed, struct error *err);
void segment_frame_finish(struct buf *frame, uint64_t serial);
/* Appends a whole frame, and never compresses it. */
void segment_add_frame(struct buf *out, uint64_t serial, struct bytes payload);

/* Reads the frames of a file in memory, and steps over damage. Set `file`, and perhaps `offset`. */
struct segment_scan {
    struct bytes file;
    size_t offset;   /* The end of the last good frame. */
    uint64_t serial; /* Its serial. */
    size_t gaps;     /* Damaged stretches before it. */
};

bool segment_next(struct segment_scan *scan, struct segment_frame *frame);
/* After the last frame: whether what is left is more than an append that was cut short. */
bool segment_tail_damaged(const struct segment_scan *scan);

/* The frame at that offset, if it is whole and has that serial. */
bool segment_read(int fd, struct location location, struct arena *arena,
                  struct segment_frame *frame);
/* NULL if the payload is no event. Only the timeline knows its time. */
Cubby__Event *segment_event(const struct segment_frame *frame, struct arena *arena,
                            struct bytes *packed);

/* On failure the file is cut back to `offset`. */
MUST_CHECK bool segment_write(int fd, uint64_t offset, struct bytes data, struct error *err);
