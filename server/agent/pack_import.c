/* Takes a pack into the local cache. Entries are added last, once the whole file has proved sound.
 * So that memory does not grow with the pack, each is read twice: to choose it, and to add it. */
#include "server/agent/requests.h"

#include "common/clock.h"
#include "common/text.h"
#include "common/tokens.h"
#include "proto/entry/entry_form.h"
#include "proto/signed/signed_bucket.h"
#include "server/agent/pack_file.h"
#include "server/agent/signed_entries.h"

#include <inttypes.h>

/* What a pack may unpack to: so much, and so many times its own size on top. */
#define BLOBS_ALLOWANCE (UINT64_C(8) << 30)
#define STATEMENTS_ALLOWANCE (UINT64_C(128) << 20)
#define UNPACK_FACTOR 64

enum {
    MOST_CAUSES = 8,
    CLOCK_SKEW_MS = 10 * 60 * 1000, /* Between the pack's writer and this machine. */
};

struct importer {
    struct local_request *request;
    const char *namespace_name;
    struct keyring keyring;
    struct pack_index index;
    struct table unclaimed; /* By digest: the blobs that no chosen entry needs so far. */
    struct table in_pack;

    VEC(struct pack_span) entries; /* Chosen. */
    VEC(const struct pack_blob *) blobs;
    uint64_t room, blobs_allowance, statements_allowance;
    int64_t since_ms; /* Of the oldest of them. */

    struct signed_bucket *bucket; /* The caller's remote, if it is one. */
    bool has_decisions;           /* That bucket's have just been read. */
    Local__PackReport *report;
};

static void importer_release(struct importer *importer)
{
    table_release(&importer->unclaimed);
    table_release(&importer->in_pack);
}

struct packed_entry {
    struct arena arena;
    struct buf record;
    struct signed_entry from;
    struct digest key;
    Local__Entry *entry;
};

static void packed_entry_release(struct packed_entry *packed)
{
    arena_release(&packed->arena);
    buf_release(&packed->record);
}

/* Counts the entry as refused, if that is what the error says. Any other is the whole pack's. */
static bool count_refusal(struct importer *importer, const struct error *err)
{
    if (err->code != ERR_DENIED)
        return false;
    struct arena *arena = importer->request->arena;
    Local__PackReport *report = importer->report;
    size_t i = 0;
    while (i < report->n_refused && i < MOST_CAUSES &&
           !text_equal(report->refused[i]->name, err->message))
        i++;
    if (i == report->n_refused) {
        MESSAGE_ADD(arena, report, refused, message_new(arena, &local__counter__descriptor));
        report->refused[i]->name =
            i < MOST_CAUSES ? arena_strdup(arena, err->message) : "for other causes";
    }
    report->refused[i]->value++;
    return true;
}

/* The local entry that the statement describes, but for its sources. */
static bool read_statement(struct packed_entry *packed)
{
    struct arena *arena = &packed->arena;
    const struct signed_entry *from = &packed->from;
    const Reapi__OutputFile *body = NULL;
    struct digest named;
    if (from->result->n_output_files > 1 + PACK_MAX_FILES || from->stored.size % HASH_SIZE ||
        from->stored.size > PACK_MAX_RELATED ||
        !digest_parse(&packed->key, bytes_of(from->statement->claims->key), 0, NULL) ||
        !(packed->entry = entry_from_result(arena, from->result, &body, NULL)) ||
        !reapi_digest_read(body->digest, &named, NULL))
        return false;
    packed->entry->body = body->contents;
    packed->entry->related = field_of(from->stored);
    packed->entry->fetched = true;
    struct digest action = entry_action_of(arena, packed->key.hash).digest;
    struct digest actual = digest_of(field_bytes(body->contents));
    return digest_equal(&action, &from->action) && digest_equal(&actual, &named) &&
           entry_check(packed->entry, NULL);
}

/* Fails with ERR_DENIED if the entry is sound, but not accepted. */
static bool read_entry(const struct importer *importer, struct pack_span span,
                       struct packed_entry *packed, struct error *err)
{
    uint64_t offset = span.offset;
    if (caller_has_hung_up(importer->request->caller))
        return FAIL(err, ERR_CANCELLED, "the import was interrupted");
    if (!pack_read(importer->request->passed, &span, PACK_MAX_ENTRY, &packed->record, err))
        return false;
    if (signed_entry_open(&packed->arena, buf_bytes(&packed->record), &importer->keyring,
                          &packed->from, err) &&
        signed_entry_check(&packed->from, &importer->keyring, importer->namespace_name, err) &&
        (read_statement(packed) || FAIL(err, ERR_CORRUPT, "its statement is malformed")))
        return true;
    if (err->code != ERR_DENIED)
        error_prefix(err, "the pack's entry at byte %" PRIu64, offset);
    return false;
}

/* What the store has stays, unless it is a result that this caller would not be served. */
static bool is_present(const struct importer *importer, struct packed_entry *packed)
{
    const struct local_request *request = importer->request;
    const Local__Entry *held = local_cache_peek(request->cache, packed->key.hash, &packed->arena);
    return held &&
           (!request->caller->trust_keys || entry_is_trusted(held, request->caller->trust_keys));
}

static bool spend(uint64_t *allowance, uint64_t amount)
{
    if (amount > *allowance)
        return false;
    *allowance -= amount;
    return true;
}

/* Chooses the entry and its blobs, if they fit. */
static bool choose(struct importer *importer, struct pack_span span, struct packed_entry *packed,
                   struct error *err)
{
    struct digests blobs = entry_blobs(&packed->arena, packed->entry);
    digests_unique(&blobs);
    /* The store keeps the record, and beside it what the statement says. */
    uint64_t room = store_room_for(span.size + packed->from.statement_size, false);
    uint64_t allowance = importer->blobs_allowance;
    EACH (digest, &blobs) {
        if (digest->size ? !table_get(&importer->in_pack, digest_key(digest))
                         : !store_has(importer->request->cache->store, digest))
            return FAIL(err, ERR_CORRUPT, "the pack is damaged: it lacks the blob %s",
                        digest_text(&packed->arena, digest));
        const struct pack_blob *blob = table_get(&importer->unclaimed, digest_key(digest));
        if (blob && !spend(&allowance, digest->size))
            return FAIL(err, ERR_DENIED,
                        "the blobs would unpack to more than %" PRIu64
                        " GiB plus %d times the pack's size",
                        BLOBS_ALLOWANCE >> 30, UNPACK_FACTOR);
        room += blob ? store_room_for(blob->frames.size, true) : 0;
    }
    if (!spend(&importer->room, room)) {
        importer->report->without_room++;
        return true;
    }
    importer->blobs_allowance = allowance;
    PUSH(importer->request->arena, &importer->entries, span);
    EACH (digest, &blobs) {
        const struct pack_blob *blob = table_remove(&importer->unclaimed, digest_key(digest));
        if (blob)
            PUSH(importer->request->arena, &importer->blobs, blob);
    }
    if (signed_entry_since_ms(&packed->from) < importer->since_ms)
        importer->since_ms = signed_entry_since_ms(&packed->from);
    return true;
}

static bool choose_all(struct importer *importer, struct error *err)
{
    uint64_t max_size = store_usage(importer->request->cache->store).max_size;
    importer->room = max_size - max_size / 20; /* Which is what eviction leaves. */
    importer->blobs_allowance = BLOBS_ALLOWANCE + UNPACK_FACTOR * importer->index.size;
    importer->statements_allowance = STATEMENTS_ALLOWANCE + UNPACK_FACTOR * importer->index.size;
    EACH (blob, &importer->index.blobs) {
        table_put(&importer->in_pack, digest_key(&blob->digest), blob);
        if (blob->digest.size)
            table_put(&importer->unclaimed, digest_key(&blob->digest), blob);
    }
    EACH (span, &importer->index.entries) {
        AUTO(packed_entry) packed = {0};
        bool accepted = read_entry(importer, *span, &packed, err);
        if (!spend(&importer->statements_allowance, packed.from.statement_size))
            return FAIL(err, ERR_LIMIT,
                        "the pack's entries unpack to more than %" PRIu64
                        " MiB plus %d times its size",
                        STATEMENTS_ALLOWANCE >> 20, UNPACK_FACTOR);
        if (accepted && is_present(importer, &packed))
            importer->report->present++;
        else if (!(accepted && choose(importer, *span, &packed, err)) &&
                 !count_refusal(importer, err))
            return false;
    }
    return true;
}

static bool add_blob(struct importer *importer, const struct pack_blob *blob, struct error *err)
{
    struct local_request *request = importer->request;
    AUTO(store_writer) writer = {0};
    AUTO(buf) piece = {0};
    if (!store_writer_start(&writer, request->cache->store, &blob->digest, ENCODING_ZSTD, err))
        return false;
    for (struct pack_span rest = blob->frames; rest.size;) {
        if (caller_has_hung_up(request->caller))
            return FAIL(err, ERR_CANCELLED, "the import was interrupted");
        if (!pack_read(request->passed, &rest, PACK_PIECE_SIZE, &piece, err) ||
            !store_writer_add(&writer, buf_bytes(&piece), err))
            return false;
    }
    importer->report->blobs++;
    return store_writer_commit(&writer, err);
}

static bool add_blobs(struct importer *importer, struct error *err)
{
    for (size_t i = importer->blobs.count; i--;) {
        const struct pack_blob *blob = importer->blobs.items[i];
        if (store_has(importer->request->cache->store, &blob->digest) ||
            add_blob(importer, blob, err))
            continue;
        if (err->code == ERR_CORRUPT)
            error_prefix(err, "the pack is damaged");
        return false;
    }
    return true;
}

/* The store has not listened for as long as the pack's entries exist, or has dropped what it heard.
 * A remote that is not set or not reached now is asked when it next is. */
static void hear_decisions(struct importer *importer)
{
    struct local_request *request = importer->request;
    struct caller *caller = request->caller;
    remote_pool_rewind(&caller->agent->remotes,
                       importer->since_ms > CLOCK_SKEW_MS ? importer->since_ms - CLOCK_SKEW_MS : 0);
    if (!caller->remote)
        return;
    struct error cause = caller->remote->problem;
    struct wait_limit wait = {caller->timeout_ms, caller_has_hung_up, .context = caller};
    poller_await(&caller->remote->poller, 2 * caller->timeout_ms);
    if (caller->remote->remote && (importer->bucket = remote_bucket(caller->remote->remote)))
        importer->has_decisions = signed_bucket_need_decisions(importer->bucket, &wait, &cause);
    if (!importer->has_decisions && cause.code)
        request->reply->warning = field_of_text(arena_printf(
            request->arena, "the remote has not said what it has withdrawn: %s", cause.message));
}

/* A tombstone says only that something was withdrawn once. A bucket's decisions also say whether it
 * has been released since, and which of a writer's keys are revoked. */
static bool is_withdrawn_source(const struct importer *importer, const Local__Source *source)
{
    struct local_cache *cache = importer->request->cache;
    struct digest id = {0};
    if (!tombstones_name(cache, source))
        return false;
    if (*source->writer)
        id = writer_id(source->writer);
    else
        memcpy(id.hash, source->id.data, HASH_SIZE);
    return !importer->has_decisions || !signed_bucket_has_decided(importer->bucket, id.hash) ||
           tombstones_is_banned(cache, &id);
}

static bool is_withdrawn(const struct importer *importer, struct packed_entry *packed)
{
    struct standing_query query = standing_query_of(&packed->arena, &packed->from);
    if (importer->bucket && signed_bucket_state(importer->bucket, &query) != STATE_SERVED)
        return true;
    for (size_t i = 0; i < packed->entry->n_sources; i++) {
        const Local__Source *source = packed->entry->sources[i];
        /* An epoch is a time. */
        if ((uint64_t)source->since_ms < importer->request->cache->floor / NS_PER_MS ||
            is_withdrawn_source(importer, source))
            return true;
    }
    return false;
}

/* Its epoch is from before the check, so any withdrawal that the check misses will end it. */
static bool add_entry(struct importer *importer, struct packed_entry *packed, struct error *err)
{
    struct local_cache *cache = importer->request->cache;
    struct arena *arena = &packed->arena;
    Local__Entry *entry = packed->entry;
    uint64_t epoch = cache->epoch;
    if (entry->kind != LOCAL__KIND__KIND_NOTE)
        MESSAGE_ADD(arena, entry, sources, source_new(arena, &packed->from.id, epoch));
    entry_add_signed(arena, entry, &packed->from, epoch);
    if (is_withdrawn(importer, packed))
        return FAIL(err, ERR_DENIED, "it, or what it was built from, has been withdrawn");
    if (is_present(importer, packed)) {
        importer->report->present++;
        return true;
    }
    local_cache_remove(cache, packed->key.hash);
    if (local_cache_put(cache, packed->key.hash, entry, err))
        importer->report->entries++;
    else if (err->code == ERR_NOT_FOUND)
        importer->report->without_room++; /* A blob has been evicted again. */
    else
        return false;
    return true;
}

/* The pack's first is added last, which keeps the order of use. */
static bool add_entries(struct importer *importer, struct error *err)
{
    for (size_t i = importer->entries.count; i--;) {
        AUTO(packed_entry) packed = {0};
        if (!(read_entry(importer, importer->entries.items[i], &packed, err) &&
              add_entry(importer, &packed, err)) &&
            !count_refusal(importer, err))
            return false;
    }
    return true;
}

bool request_import(struct local_request *request, struct error *err)
{
    const Local__Pack *asked = request->message->import_pack;
    struct arena *arena = request->arena;
    AUTO(importer) importer = {request, *asked->instance ? asked->instance : DEFAULT_NAMESPACE,
                               .since_ms = INT64_MAX,
                               .report = message_new(arena, &local__pack_report__descriptor)};
    if (!request_check_passed(request, err) ||
        !keyring_read(arena, NULL, request->caller->trust_keys, &importer.keyring, err) ||
        !pack_index_read(arena, request->passed, &importer.index, err) ||
        !choose_all(&importer, err) || !add_blobs(&importer, err))
        return false;
    if (importer.entries.count)
        hear_decisions(&importer);
    if (!add_entries(&importer, err))
        return false;
    store_forget_uses(request->cache->store);
    store_sync(request->cache->store);
    importer.report->size = importer.index.size;
    request->reply->pack = importer.report;
    return true;
}
