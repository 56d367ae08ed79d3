/* What the files of storage/store share. */
#pragma once

#include "common/sync.h"
#include "storage/store/memtable.h"
#include "storage/store/store.h"

#include <stdatomic.h>

/* This file exists while the store is open. Finding it means that the last process was killed. */
#define OPEN_MARK "open"
/* The state that has the clock at the last store_forget_uses(). */
#define USES_STATE "uses since"

enum {
    BLOB_FOLDERS = 256
};

struct store {
    struct arena arena;
    const char *dir;
    int blobs_fd;
    struct database *index;
    struct memtable memtable;
    _Atomic uint64_t max_size, evicted, damaged, resets;
    store_damage_fn *on_damage;
    void *damage_context;

    pthread_mutex_t files_lock;  /* Makes a blob's file and its record change together. */
    pthread_mutex_t entry_lock;  /* Makes comparing and replacing an entry one step. */
    pthread_mutex_t commit_lock; /* Held to commit and to evict. */
    bool failing;                /* The last commit did. */

    struct thread_group background; /* Commits, evicts, and adopts orphans. */
    atomic_bool closing;
    atomic_bool has_orphans; /* There may be blob files that the index does not know. */
};

struct blob_key {
    char data[1 + HASH_SIZE + sizeof(uint64_t)];
};

struct blob_key blob_key_of(const struct digest *digest);
bool blob_key_read(struct bytes key, struct digest *digest); /* False for other keys. */
char *blob_name(const struct digest *digest); /* Below blobs/. The caller frees it. */
bool blob_name_read(const char *base_name, struct digest *digest);

enum blob_state {
    BLOB_ABSENT,
    BLOB_PRESENT,
    BLOB_WRONG_SIZE,
};

/* Takes none of the store's locks, and announces no damage. */
enum blob_state blob_look(struct store *store, const struct digest *digest, bool is_use);
/* With no lock held: removes a blob whose file has the wrong size, and announces it. */
void blob_drop_wrong_size(struct store *store, const struct digest *digest);
/* Adds a record for a blob's file, unless it has one. */
void blob_adopt(struct store *store, const struct digest *digest);
