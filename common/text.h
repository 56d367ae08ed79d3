/* Small questions about strings, and safe ways to show users' text. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"

#include <jansson.h>

/* A NULL-terminated list of strings, for use as an argument. */
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

bool text_equal(const char *left, const char *right); /* NULL equals only NULL. */
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
const char *text_after(const char *text, const char *prefix); /* NULL without the prefix. */
/* Whether `text` matches one of the NULL-terminated shell patterns, in which '*' matches a slash
 * too and a backslash is only itself. */
bool text_matches(const char *text, const char *const *patterns);

/* ASCII letters, digits and '_'. It is asked of every byte of a unit's sources. */
static inline bool text_is_word_char(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
           (byte >= '0' && byte <= '9') || byte == '_';
}

const char *text_unmarked(const char *text); /* Without a leading byte order mark. */
char *text_replace(struct arena *arena, const char *text, const char *from, const char *to);

/* Appends `text` with control characters and invalid UTF-8 written as \xNN. */
void text_add_printable(struct buf *out, const char *text);
char *text_printable(struct arena *arena, const char *text); /* The same. NULL gives "". */
/* A JSON string for any bytes: those that are not UTF-8 become \xNN. */
json_t *text_json(const char *text);
void text_add_size(struct buf *out, uint64_t size);      /* "1.5 GiB" */
void text_add_duration(struct buf *out, uint64_t in_ms); /* "3 min 20 s" */
char *text_size(struct arena *arena, uint64_t size);
char *text_duration(struct arena *arena, uint64_t in_ms);
char *text_number(struct arena *arena, uint64_t number);
/* "1 entry", "2 entries" */
char *text_count(struct arena *arena, uint64_t count, const char *one, const char *many);
char *text_time(struct arena *arena,
                int64_t time_ms);    /* "2026-12-25 10:00:00Z", or "" past 9999. */
size_t text_width(const char *text); /* In characters of UTF-8. */
