#include "storage/maintain/fsck.h"

#include "common/path.h"
#include "storage/store/private.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    CHUNK_SIZE = 1 << 16
};

void fsck_tell(struct fsck *fsck, const char *path, const char *problem, bool repaired)
{
    fsck->watcher->problem(fsck->watcher->context, path, problem, repaired);
}

void fsck_progress(struct fsck *fsck, const char *task, uint64_t done, uint64_t total)
{
    fsck->watcher->progress(fsck->watcher->context, task, done, total);
}

void fsck_set_aside(struct fsck *fsck, const char *path, const char *problem)
{
    AUTO_FREE char *aside = xprintf("%s.damaged", path);
    fsck_tell(fsck, path, problem, fsck->repair && rename(path, aside) == 0);
}

/* `order` has no seals, so the sum of its rows is compared with that of the items. */
struct store_check {
    struct fsck fsck;
    uint64_t order_balance;
};

static bool is_entry_record(struct bytes record)
{
    uint32_t count;
    if (record.size < sizeof count)
        return false;
    memcpy(&count, record.data, sizeof count);
    return le32toh(count) <= (record.size - sizeof count) / sizeof(struct blob_key);
}

static bool check_record(void *context, size_t table, struct bytes key, struct bytes value)
{
    struct store_check *check = context;
    uint64_t used;
    if (table == INDEX_VALUES)
        return key.data[0] != KEY_ENTRY || is_entry_record(value);
    if (table == INDEX_ORDER && key.size == sizeof used) {
        memcpy(&used, key.data, sizeof used);
        check->order_balance -= XXH3_64bits_withSeed(value.data, value.size, be64toh(used));
    } else if (table == INDEX_ITEMS && value.size == sizeof(struct item)) {
        check->fsck.tally->records++;
        memcpy(&used, value.data, sizeof used);
        if (key.data[0] != KEY_STATE)
            check->order_balance += XXH3_64bits_withSeed(key.data, key.size, le64toh(used));
    }
    return true;
}

static bool check_index(struct store_check *check, const char *dir, struct error *err)
{
    const char *path = path_join(&check->fsck.arena, dir, "index");
    struct error cause = {0};
    fsck_progress(&check->fsck, "index", 0, 1);
    if (database_inspect(path, &INDEX_SCHEMA, check_record, check, &cause) && check->order_balance)
        error_set(&cause, ERR_CORRUPT, "the order of use does not match the records");
    if (cause.code == ERR_CORRUPT)
        fsck_set_aside(&check->fsck, path, cause.message);
    return !cause.code || cause.code == ERR_CORRUPT || FAIL(err, cause.code, "%s", cause.message);
}

static bool check_blob(const char *path, const struct digest *digest, struct error *err)
{
    AUTO(blob_reader) reader = {0};
    AUTO_FREE char *chunk = xmalloc(CHUNK_SIZE);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "cannot open it");
    if (!blob_reader_start(&reader, fd, digest, ENCODING_PLAIN, err))
        return false;
    struct hasher hasher;
    hasher_start(&hasher);
    for (size_t got = CHUNK_SIZE; got == CHUNK_SIZE; hasher_add(&hasher, chunk, got))
        if (!blob_reader_read(&reader, chunk, CHUNK_SIZE, &got, err))
            return false;
    struct digest actual = hasher_finish(&hasher);
    return (digest_equal(&actual, digest) && read(fd, chunk, 1) == 0) ||
           FAIL(err, ERR_CORRUPT, "its contents do not match its name");
}

static bool check_blob_folder(struct fsck *fsck, const char *folder, struct error *err)
{
    AUTO(arena) arena = {0};
    struct strings names = {0};
    if (file_exists(folder) && !dir_list(&arena, folder, &names, err))
        return false;
    EACH (name, &names) {
        struct digest digest;
        struct error cause = {0};
        const char *path = path_join(&arena, folder, *name);
        if (!blob_name_read(*name, &digest))
            continue;
        fsck->tally->blobs++;
        fsck->tally->bytes += digest.size;
        if (!check_blob(path, &digest, &cause))
            fsck_tell(fsck, path, cause.message,
                      fsck->repair && cause.code == ERR_CORRUPT && unlink(path) == 0);
    }
    return true;
}

static bool check_evidence(struct fsck *fsck, const char *folder, struct error *err)
{
    struct strings names = {0};
    if (file_exists(folder) && !dir_list(&fsck->arena, folder, &names, err))
        return false;
    EACH (name, &names) {
        struct digest named, actual;
        fsck_progress(fsck, "evidence", (uint64_t)(name - names.items), names.count);
        if (!digest_parse(&named, bytes_of(*name), 0, NULL))
            continue;
        const char *path = path_join(&fsck->arena, folder, *name);
        AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return FAIL_ERRNO(err, "cannot open %s", path);
        if (!digest_of_fd(fd, &actual, err))
            return FAIL_IN(err, "%s", path);
        fsck->tally->evidence++;
        if (memcmp(named.hash, actual.hash, HASH_SIZE) != 0)
            fsck_set_aside(fsck, path, "its contents do not match its name");
    }
    return true;
}

static bool check_all(struct store_check *check, const char *dir, struct error *err)
{
    struct fsck *fsck = &check->fsck;
    if (!check_index(check, dir, err))
        return false;
    for (unsigned folder = 0; folder < BLOB_FOLDERS; folder++) {
        fsck_progress(fsck, "blobs", folder, BLOB_FOLDERS);
        if (!check_blob_folder(fsck, arena_printf(&fsck->arena, "%s/blobs/%02x", dir, folder), err))
            return false;
    }
    const char *ledger = path_join(&fsck->arena, dir, "ledger");
    return (!file_exists(ledger) || fsck_ledger(fsck, ledger, err)) &&
           check_evidence(fsck, path_join(&fsck->arena, dir, "evidence"), err);
}

bool fsck_store(const char *dir, bool repair, const struct maintain_callbacks *watcher,
                struct maintain_counts *tally, struct error *err)
{
    struct store_check check = {.fsck = {.repair = repair, .watcher = watcher, .tally = tally}};
    bool done = check_all(&check, dir, err);
    arena_release(&check.fsck.arena);
    return done;
}
