#include "common/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *buf_reserve(struct buf *buf, size_t more)
{
    if (more > SIZE_MAX / 4 - buf->size)
        abort();
    size_t needed = buf->size + more + 1;
    if (!buf->data || needed > buf->capacity) {
        size_t doubled = buf->capacity * 2 + 64;
        buf->capacity = needed > doubled ? needed : doubled;
        buf->data = xrealloc(buf->data, buf->capacity, 1);
        buf->data[buf->size] = '\0';
    }
    return buf->data + buf->size;
}

void buf_commit(struct buf *buf, size_t added)
{
    buf->size += added;
    buf->data[buf->size] = '\0';
}

void buf_add(struct buf *buf, const void *data, size_t size)
{
    char *room = buf_reserve(buf, size);
    if (size)
        memcpy(room, data, size);
    buf_commit(buf, size);
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_add_char(struct buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    char *room = buf_reserve(buf, 64);
    size_t available = buf->capacity - buf->size;
    int length = vsnprintf(room, available, format, args);
    if (length < 0)
        abort();
    if ((size_t)length >= available)
        vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, again);
    va_end(again);
    buf_commit(buf, (size_t)length);
}

void buf_clear(struct buf *buf)
{
    buf->size = 0;
    if (buf->data)
        buf->data[0] = '\0';
}

void buf_release(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}

const char *buf_text(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

struct bytes buf_bytes(const struct buf *buf)
{
    return (struct bytes){buf_text(buf), buf->size};
}

struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, strlen(text)};
}

bool bytes_equal(struct bytes left, struct bytes right)
{
    return left.size == right.size && (!left.size || memcmp(left.data, right.data, left.size) == 0);
}

bool bytes_contain(struct bytes haystack, const char *needle)
{
    return haystack.size && memmem(haystack.data, haystack.size, needle, strlen(needle));
}

bool bytes_equal_any(struct bytes bytes, const char *const *texts)
{
    for (; *texts; texts++)
        if (bytes_equal(bytes, bytes_of(*texts)))
            return true;
    return false;
}

bool bytes_contain_any(struct bytes bytes, const char *const *texts)
{
    for (; *texts; texts++)
        if (bytes_contain(bytes, *texts))
            return true;
    return false;
}

bool bytes_next_line(struct bytes *rest, struct bytes *line)
{
    if (!rest->size)
        return false;
    const char *end = memchr(rest->data, '\n', rest->size);
    *line = (struct bytes){rest->data, end ? (size_t)(end - rest->data) + 1 : rest->size};
    rest->data += line->size;
    rest->size -= line->size;
    return true;
}
