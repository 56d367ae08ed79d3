/* A store holds blobs, named by their digests, and entries, named by keys, within a size limit.
 * What was least recently used goes first. Every function may be called from any thread, and only
 * store_sync(), store_clear() and store_close() wait for the disk. The caller sees to it that one
 * process at a time opens a folder. docs/storage.md has the formats. */
#pragma once

#include "common/digests.h"
#include "storage/store/blob_file.h"

struct store;

struct store_usage {
    uint64_t size, max_size, entries, blobs;
    uint64_t evicted, damaged; /* Since the store was opened. */
    uint64_t resets;           /* How often a damaged index took all entries and states with it. */
};

/* Creates the folder if need be. A `max_size` of 0 is no limit. */
MUST_CHECK struct store *store_open(const char *dir, uint64_t max_size, struct error *err);
void store_close(struct store *store); /* Accepts NULL. */
void store_set_limit(struct store *store, uint64_t max_size);
/* Commits every change so far, and evicts down to the limit. */
void store_sync(struct store *store);
struct store_usage store_usage(struct store *store); /* As of the last commit. */
void store_clear(struct store *store);               /* Removes every entry and blob. */
/* What a compressed blob or an entry's value of this size counts towards the limit. */
uint64_t store_room_for(uint64_t size, bool is_blob);

/* Small named records that are never evicted. Reading appends. */
bool store_get_state(struct store *store, const char *name, struct buf *value);
void store_put_state(struct store *store, const char *name, struct bytes value);

/* Blobs. The empty one always exists. Asking for a blob counts as using it. One that is found
 * damaged is removed, and the read fails with ERR_CORRUPT. */

/* Called once for each damaged blob, on the thread that found it, with no lock of the store held.
 */
typedef void store_damage_fn(void *context, const struct digest *blob, const char *cause);
/* Call this before other threads use the store. */
void store_on_damage(struct store *store, store_damage_fn *callback, void *context);

bool store_has(struct store *store, const struct digest *digest);
/* The same, but also finds a file whose record was lost to a kill, and is not yet restored. */
bool store_recover(struct store *store, const struct digest *digest);
uint64_t store_size_of(struct store *store, const struct digest *digest); /* Of its file, or 0. */
/* For a use of a copy that is kept elsewhere. */
void store_count_use(struct store *store, const struct digest *digest);
MUST_CHECK bool store_add(struct store *store, const struct digest *digest, enum encoding input,
                          struct bytes data, struct error *err);
/* Reads the whole file without moving its offset. */
MUST_CHECK bool store_add_fd(struct store *store, const struct digest *digest, int fd,
                             struct error *err);
MUST_CHECK bool store_read(struct store *store, const struct digest *digest, enum encoding output,
                           struct arena *arena, struct bytes *data, struct error *err);
MUST_CHECK bool store_read_to_fd(struct store *store, const struct digest *digest, int fd,
                                 struct error *err);

/* Streams a blob in. It appears on commit, if it matches its digest; else ERR_CORRUPT. */
struct store_writer {
    struct store *store;
    struct blob_writer file;
};

MUST_CHECK bool store_writer_start(struct store_writer *writer, struct store *store,
                                   const struct digest *digest, enum encoding input,
                                   struct error *err);
MUST_CHECK bool store_writer_add(struct store_writer *writer, struct bytes data, struct error *err);
MUST_CHECK bool store_writer_commit(struct store_writer *writer, struct error *err);
void store_writer_release(struct store_writer *writer); /* Safe on a zeroed writer. */

/* Streams a blob out. Eviction does not disturb a reader that has started. */
struct store_reader {
    struct store *store;
    struct digest digest;
    struct blob_reader file;
};

MUST_CHECK bool store_reader_start(struct store_reader *reader, struct store *store,
                                   const struct digest *digest, enum encoding output,
                                   struct error *err);
/* Fills `out` unless the blob ends first. */
MUST_CHECK bool store_reader_read(struct store_reader *reader, char *out, size_t room, size_t *got,
                                  struct error *err);
void store_reader_release(struct store_reader *reader); /* Safe on a zeroed reader. */

/* Entries. An entry is a value and the blobs that it needs, and exists only while they all do. */

enum {
    STORE_MAX_SCOPE = 255
};

struct entry_key {
    const uint8_t *hash; /* HASH_SIZE bytes. */
    const char *scope;   /* One hash names a separate entry in each scope. */
};

/* Counts as using the entry and its blobs. */
bool store_get(struct store *store, struct entry_key key, struct arena *arena, struct bytes *value);
/* The same, but counts as no use. */
bool store_peek(struct store *store, struct entry_key key, struct arena *arena,
                struct bytes *value);
void store_remove(struct store *store, struct entry_key key); /* Its blobs stay. */
/* Asked, while other puts wait, whether the entry that exists should give way. */
typedef bool store_replace_fn(void *context, struct bytes existing);
/* With a NULL `replace`, the new entry always wins. Fails with ERR_NOT_FOUND if a blob is
 * absent. */
MUST_CHECK bool store_put(struct store *store, struct entry_key key, struct bytes value,
                          const struct digests *blobs, store_replace_fn *replace, void *context,
                          struct error *err);

struct listed_entry {
    const uint8_t *hash;
    bool used; /* Or put, since the last store_forget_uses(). */
};

struct listed_entries {
    struct listed_entry *items;
    size_t count, capacity;
};

/* The entries of one scope, most recently used first. Some may have lost a blob. Syncs first. */
struct listed_entries store_list(struct store *store, const char *scope, struct arena *arena);
/* Holds for later runs too, and leaves the order of eviction as it is. */
void store_forget_uses(struct store *store);
