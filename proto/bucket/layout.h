/* What the kinds of bucket agree on: names, and limits. Private to this folder. */
#pragma once

#include "proto/bucket/bucket.h"

enum {
    MAX_LISTED = 2 * 1000 * 1000, /* Names in one listing. */
    BLOB_PIECE_SIZE = 256 << 10,
};

/* The namespace as part of a path. Fails unless it can be one. */
const char *layout_namespace(struct arena *arena, const char *instance, struct error *err);
const char *layout_blob_name(struct arena *arena, const struct digest *blob); /* "blobs/HEX" */
/* Adds "WORD/HEX" to a listing, unless `hex` is something else that lies there. */
MUST_CHECK bool layout_add_name(struct arena *arena, struct strings *names, const char *word,
                                const char *hex, struct error *err);
