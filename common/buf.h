/* The one growing byte buffer. A zeroed buffer is empty. Once anything has been added, a NUL
 * follows the contents. A `struct bytes` borrows memory that something else owns. */
#pragma once

#include "common/mem.h"

#include <stdarg.h>

struct bytes {
    const char *data;
    size_t size;
};

struct buf {
    char *data;
    size_t size, capacity;
};

char *buf_reserve(struct buf *buf, size_t more); /* Returns the room at the end. */
void buf_commit(struct buf *buf, size_t added);  /* Counts bytes written into that room. */
void buf_add(struct buf *buf, const void *data, size_t size);
void buf_add_text(struct buf *buf, const char *text);
void buf_add_char(struct buf *buf, char byte);
PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
PRINTF(2, 0) void buf_vprintf(struct buf *buf, const char *format, va_list args);
void buf_clear(struct buf *buf);
void buf_release(struct buf *buf);

const char *buf_text(const struct buf *buf); /* Never NULL. */
struct bytes buf_bytes(const struct buf *buf);

/* The memory of a variable, such as a number that is to be a key. */
#define BYTES_IN(object) ((struct bytes){(const char *)&(object), sizeof(object)})

struct bytes bytes_of(const char *text);
bool bytes_equal(struct bytes left, struct bytes right);
bool bytes_contain(struct bytes haystack, const char *needle);
bool bytes_contain_any(struct bytes bytes, const char *const *texts);
bool bytes_equal_any(struct bytes bytes, const char *const *texts);
/* Moves the first line of `rest`, with its newline if it has one, into `line`. */
bool bytes_next_line(struct bytes *rest, struct bytes *line);
