/* An arena owns many small allocations that share one lifetime, such as those of one call or one
 * request. Threads may allocate from the same arena. A zeroed arena is ready for use. */
#pragma once

#include "common/buf.h"

#include <pthread.h>
#include <stdarg.h>

struct arena {
    pthread_mutex_t lock;
    struct arena_block *blocks;
};

__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size); /* Zeroed. */
char *arena_copy(struct arena *arena, const void *data, size_t size); /* Appends a NUL. */
struct bytes arena_bytes(struct arena *arena, struct bytes bytes);    /* Likewise. */
/* The same for a buffer, which is empty afterwards. A large one is not copied. */
struct bytes arena_take(struct arena *arena, struct buf *buf);
char *arena_strdup(struct arena *arena, const char *text);
PRINTF(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_release(struct arena *arena);

#define NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))

/* A growing array in an arena. A zeroed element always follows the last one, so a non-empty vector
 * of strings can be passed to execve(). Growth moves the elements. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define PUSH(arena, vec, ...)                                                                      \
    do {                                                                                           \
        (vec)->items =                                                                             \
            arena_grow(arena, (vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items); \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

/* Visits a pointer to each element. */
#define EACH(item, vec)                                                                            \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

__attribute__((returns_nonnull)) void *arena_grow(struct arena *arena, void *items, size_t count,
                                                  size_t *capacity, size_t size);

struct strings {
    const char **items;
    size_t count, capacity;
};

void strings_push(struct arena *arena, struct strings *list, const char *text);
void strings_append(struct arena *arena, struct strings *list, const struct strings *more);
struct strings strings_from(struct arena *arena, const char *const *terminated);
bool strings_have(const struct strings *list, const char *text);
void strings_sort(struct strings *list);
char *strings_join(struct arena *arena, const struct strings *list, const char *between);
struct strings strings_split(struct arena *arena, const char *text,
                             char separator); /* Keeps empty fields. */
