/* Unpacked copies of blobs, which are hard-linked into input roots.
 *
 * An action owns its input files and could change them. So each copy is lent to one path of one
 * action at a time, and comes back only if its change time is what it was: any write, and the
 * chmod that must come before it, moves that time, and nothing can set it back. */
#pragma once

#include "common/table.h"
#include "storage/store/store.h"

#include <stdatomic.h>
#include <sys/queue.h>

struct file_cache {
    int dir_fd;
    uint64_t max_size; /* Of the copies that are not lent. */
    _Atomic uint64_t copies_made;

    pthread_mutex_t lock;
    struct table idle_by_key;
    TAILQ_HEAD(, copy) idle; /* Least recently used first. */
    uint64_t idle_size;
};

struct copy;

/* `dir` is an empty folder on the same file system as the input roots. */
MUST_CHECK bool file_cache_open(struct file_cache *cache, const char *dir, uint64_t max_size,
                                struct error *err);
void file_cache_release(struct file_cache *cache);

/* Lends an idle copy, or returns NULL. Copies from different stores are kept apart. */
struct copy *file_cache_take(struct file_cache *cache, struct store *store,
                             const struct digest *digest, bool executable);
/* Unpacks a new copy, and lends it. */
MUST_CHECK struct copy *file_cache_make(struct file_cache *cache, struct store *store,
                                        const struct digest *digest, bool executable,
                                        struct error *err);
MUST_CHECK bool file_cache_link(struct file_cache *cache, struct copy *copy, int root_fd,
                                const char *path, struct error *err);
/* Returns once a change to any copy linked so far would get a later change time. */
void file_cache_settle(void);
/* Call it after the action's processes have ended, and before its root is removed. */
void file_cache_inspect(struct file_cache *cache, struct copy *copy);
/* Call it after the root is removed. */
void file_cache_give_back(struct file_cache *cache, struct copy *copy);
