/* Writes the local cache's shared entries to a pack, most recently used first. Reading them for
 * that counts as no use. */
#include "server/agent/requests.h"

#include "common/tokens.h"
#include "proto/signed/signed_bucket.h"
#include "server/agent/pack_file.h"
#include "server/agent/signed_entries.h"

#include <endian.h>

struct exporter {
    struct local_request *request;
    const char *namespace_name;
    struct keyring keyring;
    struct signed_bucket *bucket; /* The caller's remote, if it is one. */
    uint64_t cursor;              /* The last of the remote's decisions that the cache has seen. */
    struct pack_writer writer;
    struct table visited, blobs; /* Sets of keys, and of the digests that are in the pack. */
    char *piece;
    Local__PackReport *report;
};

static void exporter_release(struct exporter *exporter)
{
    pack_writer_release(&exporter->writer);
    table_release(&exporter->visited);
    table_release(&exporter->blobs);
}

static bool set_add(struct arena *arena, struct table *set, struct bytes key)
{
    if (table_get(set, key))
        return false;
    table_put(set, arena_bytes(arena, key), set);
    return true;
}

/* One that has been evicted meanwhile, or proves damaged, is left out. That is no failure. */
static bool write_blob(struct exporter *exporter, const struct digest *digest, struct error *err)
{
    struct pack_writer *writer = &exporter->writer;
    struct error cause = {0};
    AUTO(store_reader) reader = {0};
    if (!store_reader_start(&reader, exporter->request->cache->store, digest, ENCODING_ZSTD,
                            &cause))
        return cause.code == ERR_NOT_FOUND || cause.code == ERR_CORRUPT ||
               FAIL(err, cause.code, "%s", cause.message);
    struct pack_blob_name name = {.size = htole64(digest->size)};
    memcpy(name.hash, digest->hash, HASH_SIZE);
    pack_record_begin(writer, PACK_BLOB, sizeof name + reader.file.stored_left);
    if (!pack_record_add(writer, BYTES_IN(name), err))
        return false;
    for (size_t got = 0; reader.file.stored_left;) {
        if (!store_reader_read(&reader, exporter->piece, PACK_PIECE_SIZE, &got, NULL))
            return pack_record_abandon(writer, err);
        if (!pack_record_add(writer, (struct bytes){exporter->piece, got}, err))
            return false;
    }
    exporter->report->blobs +=
        set_add(exporter->request->arena, &exporter->blobs, digest_key(digest));
    return pack_record_end(writer, err);
}

static int64_t oldest_source_ms(const Local__Entry *entry)
{
    int64_t oldest = 0;
    for (size_t i = 0; i < entry->n_sources; i++) {
        int64_t since = entry->sources[i]->since_ms ? entry->sources[i]->since_ms : 1;
        if (!oldest || since < oldest)
            oldest = since;
    }
    return oldest;
}

/* Only what was made here is signed here. False if it is too large for an envelope. */
static bool add_envelope(const struct exporter *exporter, struct arena *arena, const uint8_t *key,
                         const Local__Entry *entry, struct buf *out)
{
    if (entry->envelope.len) {
        buf_add(out, entry->envelope.data, entry->envelope.len);
        return true;
    }
    struct outgoing_entry outgoing =
        entry_outgoing(arena, key, entry, (struct bytes){0}, exporter->cursor);
    Cubby__Statement *statement = signed_entry_start(arena, &outgoing, exporter->namespace_name);
    statement->since_ms = oldest_source_ms(entry);
    /* A quarantine may end before the import, which judges for itself. */
    if (exporter->bucket && !entry->fetched)
        (void)signed_bucket_may_share(exporter->bucket, &outgoing, statement, arena);
    return signed_entry_pack(arena, statement, &outgoing.blobs, NULL,
                             entry->fetched ? NULL : exporter->keyring.own, out, NULL);
}

static bool write_entry(struct exporter *exporter, struct arena *arena, const uint8_t *key,
                        const Local__Entry *entry, struct error *err)
{
    AUTO(buf) record = {0};
    if (entry->kind == LOCAL__KIND__KIND_LOCAL || entry->n_files > PACK_MAX_FILES ||
        !add_envelope(exporter, arena, key, entry, &record))
        return true;
    buf_add(&record, entry->related.data,
            entry->related.len < PACK_MAX_RELATED ? entry->related.len : PACK_MAX_RELATED);
    struct digests blobs = entry_blobs(arena, entry);
    EACH (digest, &blobs) {
        if (!digest->size || table_get(&exporter->blobs, digest_key(digest)))
            continue;
        if (!write_blob(exporter, digest, err))
            return false;
        if (!table_get(&exporter->blobs, digest_key(digest)))
            return true;
    }
    exporter->report->entries++;
    return pack_record_write(&exporter->writer, PACK_ENTRY, buf_bytes(&record), err);
}

/* Writes the entry, and then those that are related to it at any remove. */
static bool write_with_related(struct exporter *exporter, const uint8_t *first, struct error *err)
{
    struct local_request *request = exporter->request;
    AUTO(buf) queue = {0};
    buf_add(&queue, first, HASH_SIZE);
    for (size_t next = 0; next < queue.size; next += HASH_SIZE) {
        AUTO(arena) arena = {0};
        const uint8_t *key = (const uint8_t *)queue.data + next;
        const Local__Entry *entry = set_add(request->arena, &exporter->visited,
                                            (struct bytes){queue.data + next, HASH_SIZE})
                                        ? local_cache_peek(request->cache, key, &arena)
                                        : NULL;
        if (!entry)
            continue;
        if (caller_has_hung_up(request->caller))
            return FAIL(err, ERR_CANCELLED, "the export was interrupted");
        if (!write_entry(exporter, &arena, key, entry, err))
            return false;
        buf_add(&queue, entry->related.data, entry->related.len / HASH_SIZE * HASH_SIZE);
    }
    return true;
}

bool request_export(struct local_request *request, struct error *err)
{
    const Local__Pack *asked = request->message->export_pack;
    const struct caller *caller = request->caller;
    struct arena *arena = request->arena;
    AUTO(exporter) exporter = {request, *asked->instance ? asked->instance : DEFAULT_NAMESPACE,
                               .piece = arena_alloc(arena, PACK_PIECE_SIZE),
                               .report = message_new(arena, &local__pack_report__descriptor)};
    if (!request_check_passed(request, err) ||
        !keyring_read(arena, asked->sign_key, NULL, &exporter.keyring, err) ||
        !pack_writer_start(&exporter.writer, request->passed, err))
        return false;
    if (caller->remote && caller->remote->remote) {
        exporter.cursor = poller_await(&caller->remote->poller, 2 * caller->timeout_ms).cursor;
        exporter.bucket = remote_bucket(caller->remote->remote);
    }

    struct listed_entries all = local_cache_list(request->cache, arena);
    EACH (entry, &all)
        if ((entry->used || !asked->used_only) && !write_with_related(&exporter, entry->hash, err))
            return false;
    if (!pack_record_write(&exporter.writer, PACK_END, bytes_of(""), err))
        return false;
    exporter.report->size = exporter.writer.size;
    request->reply->pack = exporter.report;
    return true;
}
