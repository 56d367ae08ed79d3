/* Heap allocation and scope-bound cleanup. Running out of memory aborts: no caller could do
 * better, and the client answers an abort by running the original command. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(text, first) __attribute__((format(printf, text, first)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Binary search. Advances the variable `low` to the first `middle` below `high` for which
 * `is_before` is false, or to `high`. */
#define BISECT(low, high, middle, is_before)                                                       \
    do {                                                                                           \
        for (__typeof__(low) end_ = (high); (low) < end_;) {                                       \
            __typeof__(low)(middle) = (low) + (end_ - (low)) / 2;                                  \
            if (is_before)                                                                         \
                (low) = (middle) + 1;                                                              \
            else                                                                                   \
                end_ = (middle);                                                                   \
        }                                                                                          \
    } while (0)

/* `AUTO(buf) text = {0};` declares a `struct buf` and calls buf_release() when its scope ends. */
#define AUTO(type) __attribute__((cleanup(type##_release))) struct type
#define AUTO_FREE __attribute__((cleanup(free_at)))
#define AUTO_CLOSE __attribute__((cleanup(close_at)))

__attribute__((returns_nonnull)) void *xcheck(void *memory); /* For a library's allocations. */
__attribute__((returns_nonnull)) void *xmalloc(size_t size);
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t size);
__attribute__((returns_nonnull)) void *xrealloc(void *old, size_t count, size_t size);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) PRINTF(1, 2) char *xprintf(const char *format, ...);

void free_at(void *pointer); /* Frees *pointer and sets it to NULL. */
void close_at(int *fd);      /* Closes *fd unless it is -1, and sets it to -1. Keeps errno. */
