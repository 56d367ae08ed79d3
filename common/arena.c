#include "common/arena.h"

#include "common/buf.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

/* Under AddressSanitizer each allocation is a block of its own, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
enum {
    BLOCK_SIZE = 0
};
#else
enum {
    BLOCK_SIZE = 32 * 1024
};
#endif

struct arena_block {
    struct arena_block *next;
    size_t used, size;
    char *taken; /* A buffer's memory, which is freed with the block. */
    alignas(max_align_t) char data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    if (size > SIZE_MAX / 2)
        abort();
    size_t padded = (size + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);

    pthread_mutex_lock(&arena->lock);
    struct arena_block *block = arena->blocks;
    if (!block || block->size - block->used < padded) {
        bool alone = padded > BLOCK_SIZE / 4;
        size_t room = alone ? padded : BLOCK_SIZE;
        struct arena_block **place = alone && block ? &block->next : &arena->blocks;
        block = xmalloc(sizeof *block + room);
        *block = (struct arena_block){.next = *place, .size = room};
        *place = block;
    }
    void *memory = block->data + block->used;
    block->used += padded;
    pthread_mutex_unlock(&arena->lock);
    return memset(memory, 0, size);
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
    char *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, data, size) : copy;
}

struct bytes arena_bytes(struct arena *arena, struct bytes bytes)
{
    return (struct bytes){arena_copy(arena, bytes.data, bytes.size), bytes.size};
}

struct bytes arena_take(struct arena *arena, struct buf *buf)
{
    struct bytes bytes = buf_bytes(buf);
    if (bytes.size <= BLOCK_SIZE) {
        bytes = arena_bytes(arena, bytes);
        buf_release(buf);
        return bytes;
    }
    struct arena_block *block = xmalloc(sizeof *block);
    pthread_mutex_lock(&arena->lock);
    struct arena_block **place = arena->blocks ? &arena->blocks->next : &arena->blocks;
    *block = (struct arena_block){.next = *place, .taken = buf->data};
    *place = block;
    pthread_mutex_unlock(&arena->lock);
    *buf = (struct buf){0};
    return bytes;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO(buf) text = {0};
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    return arena_copy(arena, text.data, text.size);
}

void arena_release(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks->taken);
        free(arena->blocks);
        arena->blocks = next;
    }
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t *capacity, size_t size)
{
    if (items && count + 1 < *capacity)
        return items;
    *capacity = count * 2 + 8;
    void *larger = arena_alloc(arena, *capacity * size);
    return items ? memcpy(larger, items, count * size) : larger;
}

void strings_push(struct arena *arena, struct strings *list, const char *text)
{
    PUSH(arena, list, text);
}

void strings_append(struct arena *arena, struct strings *list, const struct strings *more)
{
    EACH (text, more)
        strings_push(arena, list, *text);
}

struct strings strings_from(struct arena *arena, const char *const *terminated)
{
    struct strings list = {0};
    while (*terminated)
        strings_push(arena, &list, *terminated++);
    return list;
}

bool strings_have(const struct strings *list, const char *text)
{
    EACH (item, list)
        if (strcmp(*item, text) == 0)
            return true;
    return false;
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(struct strings *list)
{
    if (list->count)
        qsort(list->items, list->count, sizeof *list->items, compare_strings);
}

char *strings_join(struct arena *arena, const struct strings *list, const char *between)
{
    AUTO(buf) text = {0};
    EACH (item, list)
        buf_printf(&text, "%s%s", item == list->items ? "" : between, *item);
    return arena_copy(arena, text.data, text.size);
}

struct strings strings_split(struct arena *arena, const char *text, char separator)
{
    struct strings list = {0};
    for (;;) {
        const char *end = strchrnul(text, separator);
        strings_push(arena, &list, arena_copy(arena, text, (size_t)(end - text)));
        if (!*end)
            return list;
        text = end + 1;
    }
}
