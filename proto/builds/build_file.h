/* The file of one build: a heading, and then records that are only ever appended. Each record has
 * its size at both ends, so that the totals in the last one can be read without the rest.
 * docs/storage.md has the format. */
#pragma once

#include "proto/wire/message.h"

#include <builds.pb-c.h>

#define BUILD_FILE_HEADING "cubby-build 1\n"

enum {
    BUILD_LONGEST_NAME = 500 /* Each of a build's names is cut there. */
};

/* The values of BuildCall.outcome, in the order of a build's totals. */
enum call_outcome {
    CALL_HIT,
    CALL_PARTIAL,
    CALL_MISS,
    CALL_BYPASS,
    CALL_OUTCOMES
};

struct build_calls {
    Cubby__BuildCall **items;
    size_t count, capacity;
};

struct build_file {
    Cubby__BuildRecord *head; /* Its build, with the totals of all its calls. */
    struct build_calls calls;
    size_t size; /* Up to the end of the last whole record. */
};

enum call_outcome call_outcome_of(const Cubby__BuildCall *call); /* CALL_OUTCOMES if it has none. */
const char *call_outcome_name(enum call_outcome outcome);
/* Whether it has an outcome, and numbers of which no sum overflows. */
bool build_call_is_sound(const Cubby__BuildCall *call);
void build_count_call(Cubby__BuildRecord *head, const Cubby__BuildCall *call);

void build_file_add(struct buf *out, const Cubby__BuildRecord *record);
/* Passes over damaged records. Fails with ERR_UNSUPPORTED for another format, and with ERR_CORRUPT
 * if no record describes the build. */
MUST_CHECK bool build_file_read(struct arena *arena, struct bytes contents, struct build_file *file,
                                struct error *err);
/* The record that ends these bytes if it describes the build, or else NULL. */
Cubby__BuildRecord *build_file_last_head(struct arena *arena, struct bytes end, size_t *size);
