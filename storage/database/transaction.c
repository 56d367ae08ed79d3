/* Reading and changing records inside a transaction. A record is a version byte, a checksum of its
 * key and payload, and the payload. */
#include "storage/database/internal.h"

#include "storage/database/pages.h"

#include <endian.h>
#include <string.h>
#include <xxhash.h>

enum {
    RECORD_HEADER_SIZE = 9
};

static MDB_val val_of(struct bytes data)
{
    return (MDB_val){data.size, (void *)data.data};
}

static struct bytes bytes_of_val(MDB_val val)
{
    return (struct bytes){val.mv_data, val.mv_size};
}

static uint64_t checksum(struct bytes key, struct bytes payload)
{
    return htole64(
        XXH3_64bits_withSeed(payload.data, payload.size, XXH3_64bits(key.data, key.size)));
}

bool record_payload(struct bytes key, struct bytes record, struct bytes *payload)
{
    if (record.size < RECORD_HEADER_SIZE)
        return false;
    *payload = (struct bytes){record.data + RECORD_HEADER_SIZE, record.size - RECORD_HEADER_SIZE};
    uint64_t sum = checksum(key, *payload);
    return record.data[0] == DATABASE_FORMAT && memcmp(record.data + 1, &sum, sizeof sum) == 0;
}

int key_compare(struct bytes left, struct bytes right)
{
    int order = memcmp(left.data, right.data, left.size < right.size ? left.size : right.size);
    return order ? order : (left.size > right.size) - (left.size < right.size);
}

void txn_set_damage(struct transaction *txn, const char *cause)
{
    database_set_damage(txn->database, cause);
    if (!txn->status)
        txn->status = MDB_CORRUPTED;
}

static bool found(struct transaction *txn, int status)
{
    if (status != MDB_NOTFOUND && !txn->status)
        txn->status = status;
    return !status;
}

static bool verify(struct transaction *txn, size_t table, struct bytes key, struct bytes record,
                   struct bytes *value)
{
    *value = record;
    if (txn->database->schema->tables[table].no_checksums || record_payload(key, record, value))
        return true;
    txn_set_damage(txn, "a record fails its checksum");
    return false;
}

bool txn_get(struct transaction *txn, size_t table, struct bytes key, struct bytes *value)
{
    MDB_val name = val_of(key), record;
    return !txn->status &&
           found(txn, mdb_get(txn->handle, txn->database->handles[table], &name, &record)) &&
           verify(txn, table, key, bytes_of_val(record), value);
}

static bool may_change(struct transaction *txn, size_t table, struct bytes key, bool removes)
{
    const char *problem = txn->status ? NULL : pages_check_path(txn->pages, table, key, removes);
    if (problem)
        txn_set_damage(txn, problem);
    return !txn->status;
}

void txn_put(struct transaction *txn, size_t table, struct bytes key, struct bytes value)
{
    size_t header = txn->database->schema->tables[table].no_checksums ? 0 : RECORD_HEADER_SIZE;
    MDB_val name = val_of(key), record = {header + value.size, NULL};
    if (may_change(txn, table, key, false))
        txn->status =
            mdb_put(txn->handle, txn->database->handles[table], &name, &record, MDB_RESERVE);
    if (txn->status)
        return;
    char *room = record.mv_data;
    if (header) {
        uint64_t sum = checksum(key, value);
        room[0] = DATABASE_FORMAT;
        memcpy(room + 1, &sum, sizeof sum);
    }
    if (value.size)
        memcpy(room + header, value.data, value.size);
}

void txn_remove(struct transaction *txn, size_t table, struct bytes key)
{
    MDB_val name = val_of(key);
    if (may_change(txn, table, key, true))
        found(txn, mdb_del(txn->handle, txn->database->handles[table], &name, NULL));
}

static int seek(MDB_cursor *cursor, struct bytes start, bool downwards, MDB_val *key,
                MDB_val *record)
{
    if (!start.size)
        return mdb_cursor_get(cursor, key, record, downwards ? MDB_LAST : MDB_FIRST);
    *key = val_of(start);
    int status = mdb_cursor_get(cursor, key, record, MDB_SET_RANGE);
    if (!downwards || (status && status != MDB_NOTFOUND))
        return status;
    return mdb_cursor_get(cursor, key, record, status ? MDB_LAST : MDB_PREV);
}

void txn_scan(struct transaction *txn, size_t table, struct bytes start, bool downwards,
              txn_visit_fn *visit, void *context)
{
    if (txn->status ||
        !found(txn, mdb_cursor_open(txn->handle, txn->database->handles[table], &txn->cursor)))
        return;
    MDB_val key, record;
    struct bytes last = {0}, value;
    for (int status = seek(txn->cursor, start, downwards, &key, &record); found(txn, status);
         status = mdb_cursor_get(txn->cursor, &key, &record, downwards ? MDB_PREV : MDB_NEXT)) {
        /* Pages that point in a circle would make the scan endless. */
        if (last.data && (downwards ? key_compare(bytes_of_val(key), last)
                                    : key_compare(last, bytes_of_val(key))) >= 0)
            txn_set_damage(txn, "keys are out of order");
        last = bytes_of_val(key);
        if (txn->status || !verify(txn, table, last, bytes_of_val(record), &value) ||
            !visit(context, last, value))
            break;
    }
    mdb_cursor_close(txn->cursor);
    txn->cursor = NULL;
}
