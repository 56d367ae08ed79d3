/* Checking and repairing a store and its ledger, while no process has them open. */
#include "storage/maintain/maintain.h"

#include "common/path.h"
#include "storage/ledger/chain.h"
#include "storage/ledger/event_index.h"
#include "storage/ledger/fetches.h"
#include "storage/store/internal.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct serials {
    uint64_t first, last;
};

struct fsck {
    struct arena *arena;
    bool repair;
    const struct maintain_callbacks *callbacks;
    struct maintain_counts *counts;
    /* The table `order` has no checksums, so the sum of its rows is compared with the items'. */
    uint64_t order_balance;
    bool has_entries;
    VEC(struct serials) segments; /* Of the history, in order. */
    bool lacks_events;            /* That the ledger's index lists. */
};

static void add_problem(struct fsck *fsck, const char *path, const char *problem, bool repaired)
{
    fsck->callbacks->problem(fsck->callbacks->context, path, problem, repaired);
}

static void show_progress(struct fsck *fsck, const char *task, uint64_t done, uint64_t total)
{
    fsck->callbacks->progress(fsck->callbacks->context, task, done, total);
}

/* The repair is to rename the file. */
static void set_aside(struct fsck *fsck, const char *path, const char *problem)
{
    AUTO_FREE char *aside = xprintf("%s.damaged", path);
    add_problem(fsck, path, problem, fsck->repair && rename(path, aside) == 0);
}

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
    struct fsck *fsck = context;
    uint64_t used;
    if (table == INDEX_VALUES) {
        fsck->has_entries |= key.data[0] == KEY_ENTRY;
        return key.data[0] != KEY_ENTRY || is_entry_record(value);
    }
    if (table == INDEX_ORDER && key.size == sizeof used) {
        memcpy(&used, key.data, sizeof used);
        fsck->order_balance -= XXH3_64bits_withSeed(value.data, value.size, be64toh(used));
    } else if (table == INDEX_ITEMS && value.size == sizeof(struct item)) {
        fsck->counts->records++;
        memcpy(&used, value.data, sizeof used);
        if (key.data[0] != KEY_STATE)
            fsck->order_balance += XXH3_64bits_withSeed(key.data, key.size, le64toh(used));
    }
    return true;
}

static bool check_index(struct fsck *fsck, const char *path, const struct schema *schema,
                        database_visit_fn *visit, struct error *err)
{
    struct error cause = {0};
    fsck->order_balance = 0;
    if (database_inspect(path, schema, visit, fsck, &cause) && fsck->order_balance)
        error_set(&cause, ERR_CORRUPT, "the order of use does not match the records");
    if (cause.code == ERR_CORRUPT)
        set_aside(fsck, path, cause.message);
    return !cause.code || cause.code == ERR_CORRUPT || FAIL(err, cause.code, "%s", cause.message);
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
        fsck->counts->blobs++;
        fsck->counts->bytes += digest.size;
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (!(fd >= 0 || FAIL_ERRNO(&cause, "cannot open it")) ||
            !blob_file_check(fd, &digest, &cause))
            add_problem(fsck, path, cause.message,
                        fsck->repair && cause.code == ERR_CORRUPT && unlink(path) == 0);
    }
    return true;
}

static bool check_evidence(struct fsck *fsck, const char *folder, struct error *err)
{
    struct strings names = {0};
    if (file_exists(folder) && !dir_list(fsck->arena, folder, &names, err))
        return false;
    EACH (name, &names) {
        struct digest named, actual;
        show_progress(fsck, "evidence", (uint64_t)(name - names.items), names.count);
        if (!digest_parse(&named, bytes_of(*name), 0, NULL))
            continue;
        const char *path = path_join(fsck->arena, folder, *name);
        if (!digest_of_file(path, &actual, err))
            return false;
        fsck->counts->evidence++;
        if (memcmp(named.hash, actual.hash, HASH_SIZE) != 0)
            set_aside(fsck, path, "its contents do not match its name");
    }
    return true;
}

static bool check_chain(struct fsck *fsck, const char *dir, struct ledger_name *name,
                        struct error *err)
{
    AUTO(chain) chain = {0};
    AUTO(chain) reopened = {0};
    AUTO(chain_files) files = {0};
    bool is_new = !file_exists(path_join(fsck->arena, dir, "history"));
    if (!chain_inspect(&chain, dir, is_new, &files, err))
        return false;
    *name = chain.name;
    fsck->counts->decisions += chain.locations.count;
    if (fsck->repair && (files.damaged[0] || files.damaged[1] || files.head_damaged)) {
        if (!chain_open(&reopened, dir, is_new, err))
            return false;
        *name = reopened.name;
    }
    for (size_t i = 0; i < CHAIN_COPIES; i++)
        if (files.damaged[i])
            add_problem(fsck, path_join(fsck->arena, dir, CHAIN_COPY_NAMES[i]),
                        "it is damaged or incomplete", fsck->repair);
    if (files.head_damaged)
        add_problem(fsck, path_join(fsck->arena, dir, "head"), "it is damaged", fsck->repair);
    if (chain.lost)
        add_problem(
            fsck, dir,
            "the hash chain is broken, so decisions may be lost: restore a back-up, or start "
            "the server, which revokes all that it held",
            false);
    return true;
}

/* `index` is NULL for a log of fetches. */
static bool check_segment(struct fsck *fsck, const char *path, const struct ledger_name *name,
                          bool is_last, const char *index, struct error *err)
{
    AUTO(buf) file = {0};
    AUTO(buf) kept = {0};
    struct ledger_name found;
    struct error cause = {0};
    if (!file_read(path, &file, err))
        return false;
    bool whole = segment_read_header(buf_bytes(&file), SEGMENT_EVENTS, &found, &cause) ||
                 (is_last && !file.size);
    if (cause.code == ERR_UNSUPPORTED)
        return FAIL(err, cause.code, "%s: %s", path, cause.message);
    segment_add_header(&kept, SEGMENT_EVENTS, name);
    struct segment_scan scan = {.file = buf_bytes(&file)};
    for (struct segment_frame frame; segment_next(&scan, &frame); fsck->counts->events++)
        if (fsck->repair)
            buf_add(&kept, frame.whole.data, frame.whole.size);
    if (whole && !scan.gaps &&
        (is_last ? !segment_tail_damaged(&scan) : scan.offset == file.size)) {
        if (index && scan.offset == file.size) /* A torn event has no serial to go by. */
            fsck->segments.items[fsck->segments.count - 1].last = scan.serial;
        return true;
    }
    /* The frames move, so the index goes first. */
    if (fsck->repair && index && unlink(index) != 0 && errno != ENOENT)
        return FAIL_ERRNO(err, "cannot remove %s", index);
    if (fsck->repair && !file_write_synced(path, buf_bytes(&kept), 0600, err))
        return false;
    add_problem(fsck, path, whole ? "some of its events are damaged" : cause.message, fsck->repair);
    return true;
}

static bool check_table(struct fsck *fsck, const char *path, const struct ledger_name *name,
                        uint64_t first, struct error *err)
{
    AUTO(fetch_table) table = {0};
    AUTO(table_writer) writer = {0};
    AUTO(fetch_readers) readers = {0};
    if (!fetch_table_open(&table, path, err))
        return false;
    fsck->counts->events += fetch_table_check(&table);
    if (!table.damaged)
        return true;
    if (fsck->repair &&
        !(table_writer_start(&writer, path, name, first, err) &&
          table_writer_merge(&writer, &(struct fetch_table *){&table}, 1, &readers, NULL, err) &&
          table_writer_finish(&writer, &readers, err)))
        return false;
    add_problem(fsck, path, "some of its blocks are damaged", fsck->repair);
    return true;
}

static bool check_fetches(struct fsck *fsck, const char *dir, const struct ledger_name *name,
                          struct error *err)
{
    struct fetch_files files = {0};
    if (!fetch_files_list(fsck->arena, dir, &files, err))
        return false;
    EACH (file, &files) {
        const char *path = path_join(fsck->arena, dir, file->name);
        show_progress(fsck, "fetches", (uint64_t)(file - files.items), files.count);
        if (!file->superseded && !(file->last ? check_table(fsck, path, name, file->first, err)
                                              : check_segment(fsck, path, name, true, NULL, err)))
            return false;
    }
    return true;
}

static bool check_timeline(struct fsck *fsck, const char *path, const struct ledger_name *name,
                           struct error *err)
{
    AUTO(timeline) timeline = {0};
    bool damaged = false;
    if (!timeline_open(&timeline, path, name, &damaged, err))
        return false;
    if (damaged)
        set_aside(fsck, path, "it is damaged");
    return true;
}

/* The index is never ahead of the history. Rows before the first segment are past the retention. */
static bool check_row(void *context, size_t table, struct bytes key, struct bytes value)
{
    (void)value;
    struct fsck *fsck = context;
    uint64_t serial = table == EVENT_ROWS ? row_key_serial(key) : 0;
    size_t next = 0;
    BISECT(next, fsck->segments.count, middle, fsck->segments.items[middle].first <= serial);
    fsck->lacks_events |= next && serial > fsck->segments.items[next - 1].last;
    return true;
}

static bool check_ledger(struct fsck *fsck, const char *dir, struct error *err)
{
    const char *history = path_join(fsck->arena, dir, "history");
    const char *index = path_join(fsck->arena, dir, "index");
    struct segments segments = {0};
    struct ledger_name name;
    if (!check_chain(fsck, dir, &name, err) ||
        (file_exists(history) && !history_list(fsck->arena, history, &segments, err)))
        return false;
    /* A server makes its first segment before either, and never deletes its last. */
    if (!segments.count && (fsck->has_entries || file_exists(index)))
        add_problem(fsck, history,
                    "it is missing or empty, so all writes are forgotten: restore a back-up, or "
                    "start the server, which serves none of them",
                    false);
    for (size_t i = 0; i < segments.count; i++) {
        AUTO_FREE char *path = history_path(history, segments.items[i]);
        show_progress(fsck, "ledger", i, segments.count);
        PUSH(fsck->arena, &fsck->segments, (struct serials){segments.items[i], UINT64_MAX});
        if (!check_segment(fsck, path, &name, i + 1 == segments.count, index, err))
            return false;
    }
    if (!check_fetches(fsck, path_join(fsck->arena, dir, "fetches"), &name, err) ||
        !check_timeline(fsck, path_join(fsck->arena, dir, "clock"), &name, err) ||
        !check_index(fsck, index, &EVENT_INDEX_SCHEMA, check_row, err))
        return false;
    if (fsck->lacks_events && file_exists(index))
        set_aside(
            fsck, index,
            "it lists events that the history has lost, so a segment is missing or cut short");
    return true;
}

bool fsck_store(const char *dir, bool repair, const struct maintain_callbacks *callbacks,
                struct maintain_counts *counts, struct error *err)
{
    AUTO(arena) arena = {0};
    struct fsck fsck = {&arena, repair, callbacks, .counts = counts};
    show_progress(&fsck, "index", 0, 1);
    if (!check_index(&fsck, path_join(&arena, dir, "index"), &INDEX_SCHEMA, check_record, err))
        return false;
    for (unsigned folder = 0; folder < BLOB_FOLDERS; folder++) {
        show_progress(&fsck, "blobs", folder, BLOB_FOLDERS);
        if (!check_blob_folder(&fsck, arena_printf(&arena, "%s/blobs/%02x", dir, folder), err))
            return false;
    }
    const char *ledger = path_join(&arena, dir, "ledger");
    return (!file_exists(ledger) || check_ledger(&fsck, ledger, err)) &&
           check_evidence(&fsck, path_join(&arena, dir, "evidence"), err);
}
