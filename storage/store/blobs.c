/* Blobs: a file each, and a record in the index. */
#include "storage/store/internal.h"

#include "common/log.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_SIZE = 1 << 20
};

struct blob_key blob_key_of(const struct digest *digest)
{
    struct blob_key key = {{KEY_BLOB}};
    uint64_t size = htole64(digest->size);
    memcpy(key.data + 1, digest->hash, HASH_SIZE);
    memcpy(key.data + 1 + HASH_SIZE, &size, sizeof size);
    return key;
}

bool blob_key_read(struct bytes key, struct digest *digest)
{
    if (key.size != sizeof(struct blob_key) || key.data[0] != KEY_BLOB)
        return false;
    memcpy(digest->hash, key.data + 1, HASH_SIZE);
    memcpy(&digest->size, key.data + 1 + HASH_SIZE, sizeof digest->size);
    digest->size = le64toh(digest->size);
    return true;
}

char *blob_name(const struct digest *digest)
{
    struct digest_hex hex = digest_hex(digest);
    return xprintf("%.2s/%s-%" PRIu64, hex.text, hex.text, digest->size);
}

bool blob_name_read(const char *base_name, struct digest *digest)
{
    const char *dash = strchr(base_name, '-');
    return dash && digest_parse(digest, (struct bytes){base_name, (size_t)(dash - base_name)},
                                strtoll(dash + 1, NULL, 10), NULL);
}

static bool is_empty_blob(const struct digest *digest)
{
    if (digest->size)
        return false;
    struct digest empty = digest_of(bytes_of(""));
    return digest_equal(digest, &empty);
}

static bool find(struct store *store, const struct digest *digest, bool is_use, struct item *item)
{
    struct blob_key key = blob_key_of(digest);
    if (!memtable_find(&store->memtable, BYTES_IN(key), item, NULL))
        return false;
    if (is_use)
        memtable_touch(&store->memtable, BYTES_IN(key), *item);
    return true;
}

enum blob_state blob_look(struct store *store, const struct digest *digest, bool is_use)
{
    struct item item;
    if (!find(store, digest, is_use, &item))
        return is_empty_blob(digest) ? BLOB_PRESENT : BLOB_ABSENT;
    /* Files are not synced, so a power cut can leave one shorter than its record says. */
    AUTO_FREE char *name = blob_name(digest);
    struct stat status;
    if (fstatat(store->blobs_fd, name, &status, 0) != 0)
        return BLOB_ABSENT;
    return (uint64_t)status.st_size == item.size ? BLOB_PRESENT : BLOB_WRONG_SIZE;
}

void store_on_damage(struct store *store, store_damage_fn *callback, void *context)
{
    store->on_damage = callback;
    store->damage_context = context;
}

/* These two need `files_lock`. */

static void add_record(struct store *store, const struct digest *digest, uint64_t file_size)
{
    struct blob_key key = blob_key_of(digest);
    memtable_put(&store->memtable, BYTES_IN(key), file_size, (struct bytes){0});
}

static void remove_blob(struct store *store, const struct digest *digest)
{
    struct blob_key key = blob_key_of(digest);
    AUTO_FREE char *name = blob_name(digest);
    memtable_remove(&store->memtable, BYTES_IN(key));
    unlinkat(store->blobs_fd, name, 0);
}

void blob_adopt(struct store *store, const struct digest *digest)
{
    AUTO_FREE char *name = blob_name(digest);
    struct item item;
    struct stat status;
    HOLD(&store->files_lock);
    if (!find(store, digest, false, &item) && fstatat(store->blobs_fd, name, &status, 0) == 0)
        add_record(store, digest, (uint64_t)status.st_size);
}

static void announce_damage(struct store *store, const struct digest *digest, const char *cause)
{
    AUTO_FREE char *name = blob_name(digest);
    LOG_WARN("blob_damaged", "blob", name, "cause", cause);
    store->damaged++;
    if (store->on_damage)
        store->on_damage(store->damage_context, digest, cause);
}

/* A process that was killed may have renamed the file, in another encoding, and not its record. */
static bool correct_record(struct store *store, const struct digest *digest)
{
    AUTO_FREE char *name = blob_name(digest);
    struct stat status;
    int fd = fstatat(store->blobs_fd, name, &status, 0) == 0
                 ? openat(store->blobs_fd, name, O_RDONLY | O_CLOEXEC)
                 : -1;
    if (fd < 0 || !blob_file_check(fd, digest, NULL))
        return false;
    add_record(store, digest, (uint64_t)status.st_size);
    return true;
}

void blob_drop_wrong_size(struct store *store, const struct digest *digest)
{
    {
        HOLD(&store->files_lock);
        if (blob_look(store, digest, false) != BLOB_WRONG_SIZE || correct_record(store, digest))
            return;
        remove_blob(store, digest);
    }
    announce_damage(store, digest, "a stored blob is damaged: its file has the wrong size");
}

bool store_has(struct store *store, const struct digest *digest)
{
    enum blob_state state = blob_look(store, digest, true);
    if (state == BLOB_WRONG_SIZE)
        blob_drop_wrong_size(store, digest);
    return state == BLOB_PRESENT;
}

bool store_recover(struct store *store, const struct digest *digest)
{
    blob_adopt(store, digest);
    return store_has(store, digest);
}

uint64_t store_size_of(struct store *store, const struct digest *digest)
{
    struct item item;
    return find(store, digest, false, &item) ? item.size : 0;
}

void store_count_use(struct store *store, const struct digest *digest)
{
    struct item item;
    find(store, digest, true, &item);
}

bool store_writer_start(struct store_writer *writer, struct store *store,
                        const struct digest *digest, enum encoding input, struct error *err)
{
    AUTO_FREE char *path = xprintf("%s/drafts/blob", store->dir);
    writer->store = store;
    return blob_writer_start(&writer->file, path, digest, input, err);
}

bool store_writer_add(struct store_writer *writer, struct bytes data, struct error *err)
{
    return blob_writer_add(&writer->file, data, err);
}

static bool move_in(struct store *store, const char *temporary, const char *name)
{
    if (renameat(AT_FDCWD, temporary, store->blobs_fd, name) == 0)
        return true;
    const char folder[] = {name[0], name[1], '\0'}; /* An allocation may change errno. */
    return errno == ENOENT && mkdirat(store->blobs_fd, folder, 0700) == 0 &&
           renameat(AT_FDCWD, temporary, store->blobs_fd, name) == 0;
}

bool store_writer_commit(struct store_writer *writer, struct error *err)
{
    struct store *store = writer->store;
    struct blob_writer *file = &writer->file;
    if (!blob_writer_finish(file, err))
        return false;
    uint64_t limit = store->max_size;
    if (limit && file->stored > limit)
        return FAIL(err, ERR_LIMIT,
                    "a blob of %" PRIu64 " bytes is larger than the store's limit of %" PRIu64,
                    file->stored, limit);
    if (store_has(store, &file->expected))
        return true;

    AUTO_FREE char *name = blob_name(&file->expected);
    HOLD(&store->files_lock);
    /* Renaming over a file would make some file systems write it out at once. */
    if (blob_look(store, &file->expected, false) == BLOB_PRESENT)
        return true;
    if (!move_in(store, file->out.temporary, name))
        return FAIL_ERRNO(err, "cannot store a blob in %s", store->dir);
    free_at(&file->out.temporary);
    add_record(store, &file->expected, file->stored);
    return true;
}

void store_writer_release(struct store_writer *writer)
{
    blob_writer_release(&writer->file);
}

static bool check(const struct digest *expected, const struct digest *actual, struct error *err)
{
    return digest_equal(expected, actual) ||
           FAIL(err, ERR_CORRUPT, "the contents do not match the digest %s/%" PRIu64,
                digest_hex(expected).text, expected->size);
}

bool store_add(struct store *store, const struct digest *digest, enum encoding input,
               struct bytes data, struct error *err)
{
    if (input == ENCODING_PLAIN && store_has(store, digest)) {
        struct digest actual = digest_of(data);
        return check(digest, &actual, err);
    }
    AUTO(store_writer) writer = {0};
    return store_writer_start(&writer, store, digest, input, err) &&
           store_writer_add(&writer, data, err) && store_writer_commit(&writer, err);
}

bool store_add_fd(struct store *store, const struct digest *digest, int fd, struct error *err)
{
    struct digest actual;
    if (store_has(store, digest))
        return digest_of_fd(fd, &actual, err) && check(digest, &actual, err);
    AUTO(store_writer) writer = {0};
    if (!store_writer_start(&writer, store, digest, ENCODING_PLAIN, err))
        return false;
    size_t room = digest->size < COPY_SIZE ? digest->size + 1 : COPY_SIZE;
    AUTO_FREE char *chunk = xmalloc(room);
    off_t offset = 0;
    for (ssize_t got; (got = pread(fd, chunk, room, offset)) != 0; offset += got) {
        if (got < 0)
            return FAIL_ERRNO(err, "cannot read the file to store");
        if (!store_writer_add(&writer, (struct bytes){chunk, (size_t)got}, err))
            return false;
    }
    return store_writer_commit(&writer, err);
}

/* Of several readers of one damaged file, only the first finds it still in its place. */
static bool remove_file_read(struct store_reader *reader, const char *name)
{
    struct store *store = reader->store;
    struct stat read, named;
    HOLD(&store->files_lock);
    if (fstat(reader->file.fd, &read) != 0 || fstatat(store->blobs_fd, name, &named, 0) != 0 ||
        read.st_ino != named.st_ino)
        return false;
    remove_blob(store, &reader->digest);
    return true;
}

static bool read_failed(struct store_reader *reader, const struct error *cause, struct error *err)
{
    AUTO_FREE char *name = blob_name(&reader->digest);
    if (cause->code == ERR_CORRUPT && remove_file_read(reader, name))
        announce_damage(reader->store, &reader->digest, cause->message);
    return FAIL(err, cause->code, "%s (%s)", cause->message, name);
}

bool store_reader_start(struct store_reader *reader, struct store *store,
                        const struct digest *digest, enum encoding output, struct error *err)
{
    *reader = (struct store_reader){.store = store, .digest = *digest};
    if (is_empty_blob(digest))
        return true;
    struct item item;
    AUTO_FREE char *name = blob_name(digest);
    bool known = find(store, digest, true, &item);
    int fd = known ? openat(store->blobs_fd, name, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 && known && errno != ENOENT)
        return FAIL_ERRNO(err, "cannot open the blob %s", name);
    if (fd < 0)
        return FAIL(err, ERR_NOT_FOUND, "the blob %s/%" PRIu64 " is not in the store",
                    digest_hex(digest).text, digest->size);
    struct error cause = {0};
    return blob_reader_start(&reader->file, fd, digest, output, &cause) ||
           read_failed(reader, &cause, err);
}

bool store_reader_read(struct store_reader *reader, char *out, size_t room, size_t *got,
                       struct error *err)
{
    struct error cause = {0};
    *got = 0;
    return !reader->digest.size || blob_reader_read(&reader->file, out, room, got, &cause) ||
           read_failed(reader, &cause, err);
}

void store_reader_release(struct store_reader *reader)
{
    blob_reader_release(&reader->file);
}

bool store_read(struct store *store, const struct digest *digest, enum encoding output,
                struct arena *arena, struct bytes *data, struct error *err)
{
    AUTO(store_reader) reader = {0};
    if (!store_reader_start(&reader, store, digest, output, err))
        return false;
    size_t room = output == ENCODING_PLAIN ? digest->size : reader.file.stored_left;
    char *memory = arena_alloc(arena, room + 1);
    data->data = memory;
    return store_reader_read(&reader, memory, room, &data->size, err);
}

bool store_read_to_fd(struct store *store, const struct digest *digest, int fd, struct error *err)
{
    AUTO(store_reader) reader = {0};
    if (!store_reader_start(&reader, store, digest, ENCODING_PLAIN, err))
        return false;
    size_t room = digest->size < COPY_SIZE ? digest->size + 1 : COPY_SIZE;
    AUTO_FREE char *chunk = xmalloc(room);
    for (size_t got = room; got == room;)
        if (!store_reader_read(&reader, chunk, room, &got, err) ||
            !fd_write_all(fd, (struct bytes){chunk, got}, err))
            return false;
    return true;
}
