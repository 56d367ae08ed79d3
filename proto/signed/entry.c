#include "proto/signed/entry.h"

#include "common/clock.h"
#include "common/text.h"
#include "proto/entry/result_id.h"

enum {
    PIECE_SIZE = 256 << 10
};

const struct envelope_type signed_entry_type = {"cubby-entry", &cubby__statement__descriptor};

Cubby__Statement *signed_entry_start(struct arena *arena, const struct outgoing_entry *entry,
                                     const char *namespace_name)
{
    Cubby__Statement *statement = message_new(arena, &cubby__statement__descriptor);
    statement->namespace_name = (char *)namespace_name;
    statement->action = file_message(arena, "", &entry->action);
    statement->time_ms = clock_wall_ms();
    statement->claims = (Cubby__Claims *)entry->claims;
    statement->origin = field_of(entry->origin);
    statement->built_on = (char **)entry->built_on.items;
    statement->n_built_on = entry->built_on.count;
    statement->author = (char *)(entry->author ? entry->author : "");
    if (entry->body.size)
        entry->result->output_files[0]->contents = field_of(entry->body);
    statement->result = field_of(message_bytes(arena, &entry->result->base));
    return statement;
}

/* Appends nothing if the blob does not fit. */
static bool add_frames(const struct blob_source *source, const struct digest *digest,
                       struct buf *stored, struct error *err)
{
    void *blob = source->open(source->context, digest, true, err);
    if (!blob)
        return false;
    size_t before = stored->size, got = PIECE_SIZE;
    bool read = true;
    while (got == PIECE_SIZE && stored->size <= SIGNED_ENTRY_MAX_STORED &&
           (read = source->read(blob, buf_reserve(stored, PIECE_SIZE), PIECE_SIZE, &got, err)))
        buf_commit(stored, got);
    source->close(blob);
    if (stored->size > SIGNED_ENTRY_MAX_STORED)
        stored->size = before;
    return read;
}

bool signed_entry_pack(struct arena *arena, Cubby__Statement *statement,
                       const struct digests *blobs, const struct blob_source *source,
                       const struct private_key *key, struct buf *out, struct error *err)
{
    AUTO(buf) stored = {0};
    struct digests sorted = {0};
    EACH (digest, blobs)
        if (digest->size)
            PUSH(arena, &sorted, *digest);
    digests_unique(&sorted);
    EACH (digest, &sorted) {
        size_t before = stored.size;
        if (source && !add_frames(source, digest, &stored, err))
            return false;
        Cubby__Statement__Blob *blob = message_new(arena, &cubby__statement__blob__descriptor);
        blob->file = file_message(arena, "", digest);
        blob->stored_size = stored.size - before;
        MESSAGE_ADD(arena, statement, blobs, blob);
    }
    struct digest hash = digest_of(buf_bytes(&stored));
    statement->stored_hash = local_blob_of(arena, &hash)->hash;
    if (!envelope_pack(&signed_entry_type, &statement->base, key, out, err))
        return false;
    buf_add(out, stored.data, stored.size);
    return true;
}

/* Afterwards nobody need doubt the form of the statement's parts. */
static bool read_statement(struct arena *arena, Cubby__Statement *statement,
                           struct signed_entry *entry)
{
    struct digest digest;
    struct public_key key;
    if (!statement->claims)
        statement->claims = message_new(arena, &cubby__claims__descriptor);
    for (size_t i = 0; i < statement->claims->n_parents; i++)
        if (!digest_parse(&digest, bytes_of(statement->claims->parents[i]), 0, NULL))
            return false;
    for (size_t i = 0; i < statement->n_built_on; i++)
        if (!public_key_read(arena, statement->built_on[i], &key, NULL))
            return false;
    for (size_t i = 0; i < statement->n_blobs; i++) {
        if (!file_digest(statement->blobs[i]->file, &digest, NULL))
            return false;
        if (!statement->blobs[i]->stored_size)
            PUSH(arena, &entry->apart, digest);
    }
    entry->statement = statement;
    entry->result = message_unpack(arena, &reapi__action_result__descriptor,
                                   field_bytes(statement->result), NULL);
    return entry->result && file_digest(statement->action, &entry->action, NULL);
}

bool signed_entry_open(struct arena *arena, struct bytes file, const struct keyring *keyring,
                       struct signed_entry *entry, struct error *err)
{
    struct envelope envelope;
    *entry = (struct signed_entry){0};
    if (!envelope_open(arena, &signed_entry_type, file, keyring, &envelope, err))
        return false;
    entry->envelope = envelope.bytes;
    entry->stored =
        (struct bytes){file.data + envelope.bytes.size, file.size - envelope.bytes.size};
    entry->signer = envelope.signer;
    entry->statement_size = envelope.content_size;
    if (!read_statement(arena, envelope.content, entry))
        return FAIL(err, ERR_CORRUPT, "its statement is malformed");
    entry->id = result_id(&entry->action, entry->result);
    return true;
}

bool signed_entry_check(const struct signed_entry *entry, const struct keyring *keyring,
                        const char *namespace_name, struct error *err)
{
    const Cubby__Statement *statement = entry->statement;
    if (!keyring_accepts(keyring, entry->signer.text))
        return FAIL(err, ERR_DENIED, "its signer is not in trust_keys: %s", entry->signer.text);
    if (!text_equal(statement->namespace_name, namespace_name))
        return FAIL(err, ERR_DENIED, "it was made for another namespace");
    for (size_t i = 0; i < statement->n_built_on; i++)
        if (!keyring_accepts(keyring, statement->built_on[i]))
            return FAIL(err, ERR_DENIED,
                        "%s built it from an entry whose signer is not in trust_keys: %s",
                        entry->signer.name, statement->built_on[i]);
    return true;
}

bool signed_entry_check_stored(const struct signed_entry *entry, struct error *err)
{
    const Cubby__Statement *statement = entry->statement;
    uint64_t left = entry->stored.size;
    for (size_t i = 0; i < statement->n_blobs; i++)
        if (__builtin_sub_overflow(left, statement->blobs[i]->stored_size, &left))
            return FAIL(err, ERR_CORRUPT, "it is cut short");
    struct digest hash = digest_of(entry->stored);
    return bytes_equal(field_bytes(statement->stored_hash), BYTES_IN(hash.hash)) ||
           FAIL(err, ERR_CORRUPT, "its files are not those that its writer put there");
}

bool signed_entry_deliver(const struct signed_entry *entry, const struct blob_sink *sink,
                          struct error *err)
{
    if (!signed_entry_check_stored(entry, err))
        return false;
    const char *at = entry->stored.data;
    for (size_t i = 0; i < entry->statement->n_blobs; i++) {
        const Cubby__Statement__Blob *blob = entry->statement->blobs[i];
        struct digest digest;
        if (blob->stored_size &&
            !(file_digest(blob->file, &digest, err) &&
              blob_sink_write(sink, &digest, true, (struct bytes){at, blob->stored_size}, err)))
            return false;
        at += blob->stored_size;
    }
    return true;
}

int64_t signed_entry_since_ms(const struct signed_entry *entry)
{
    const Cubby__Statement *statement = entry->statement;
    int64_t said = statement->since_ms ? statement->since_ms : statement->time_ms;
    int64_t now = clock_wall_ms();
    return said < 1 ? 1 : said > now ? now : said;
}

struct public_keys signed_entry_signers(struct arena *arena, const struct signed_entry *entry)
{
    struct public_keys keys = {0};
    struct public_key key;
    PUSH(arena, &keys, entry->signer);
    for (size_t i = 0; i < entry->statement->n_built_on; i++)
        if (!text_equal(entry->statement->built_on[i], entry->signer.text) &&
            public_key_read(arena, entry->statement->built_on[i], &key, NULL))
            PUSH(arena, &keys, key);
    return keys;
}
