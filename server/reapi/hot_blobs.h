/* Unpacked copies of the blobs that clients without zstd keep reading. Unpacking costs more than
 * sending does, and a fleet reads the same objects many times. A blob enters at its second read,
 * and the one used least recently leaves. A zeroed set holds nothing. */
#pragma once

#include "common/table.h"
#include "storage/store/store.h"

#include <pthread.h>
#include <sys/queue.h>

enum {
    HOT_BLOBS_REMEMBERED = 4096
};

struct hot_blobs {
    pthread_mutex_t lock;
    uint64_t limit, size; /* Copies that are being read count, and stay. */
    struct table by_digest;
    TAILQ_HEAD(, hot_copy) idle;
    uint64_t read_once[HOT_BLOBS_REMEMBERED];
};

struct hot_blob {
    struct hot_blobs *set;
    struct hot_copy *copy;
    struct bytes data;
};

void hot_blobs_start(struct hot_blobs *set, uint64_t limit);
void hot_blobs_release(struct hot_blobs *set);

/* False if the caller must read the store itself, which is also how it learns of any fault. A copy
 * is given only while `store` has the blob. */
bool hot_blob_take(struct hot_blob *blob, struct hot_blobs *set, struct store *store,
                   const struct digest *digest);
void hot_blob_release(struct hot_blob *blob); /* Safe on a zeroed one. */
