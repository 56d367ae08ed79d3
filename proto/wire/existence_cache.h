/* The blobs that a remote was lately seen to have, in a table of a fixed size. Threads may share
 * it. A zeroed cache is empty. */
#pragma once

#include "common/digest.h"

#include <pthread.h>

struct existence_cache {
    pthread_mutex_t lock;
    struct existence_slot *slots;
};

void existence_cache_add(struct existence_cache *cache, const struct digest *blob);
bool existence_cache_has(struct existence_cache *cache, const struct digest *blob);
void existence_cache_clear(struct existence_cache *cache); /* Also frees its memory. */
