#include "server/agent/entries.h"

#include "common/text.h"
#include "server/cache/result_id.h"
#include "server/core/entry_form.h"

#define SCOPE "local"

Local__Entry *entries_get(struct withdrawals *withdrawals, const uint8_t *key, struct arena *arena)
{
    struct bytes value;
    if (!store_get(withdrawals->store, (struct entry_key){key, SCOPE}, arena, &value))
        return NULL;
    Local__Entry *entry = message_unpack(arena, &local__entry__descriptor, value, NULL);
    if (entry && !withdrawals_end(withdrawals, entry))
        return entry;
    store_remove(withdrawals->store, (struct entry_key){key, SCOPE});
    return NULL;
}

bool entries_inline(struct store *store, Local__Entry *entry, uint64_t limit, struct arena *arena,
                    struct error *err)
{
    for (size_t i = 0; i < entry->n_files; i++) {
        Local__Blob *blob = entry->files[i]->blob;
        struct digest digest;
        struct bytes data;
        if (blob->size > limit)
            continue;
        if (!local_blob_read(blob, &digest, err) ||
            !store_read(store, &digest, ENCODING_PLAIN, arena, &data, err))
            return false;
        blob->inlined = true;
        blob->data = field_of(data);
        limit -= blob->size;
    }
    return true;
}

static bool check_name(const Local__Entry *entry, size_t index, struct error *err)
{
    const char *name = entry->files[index]->name, *end = name;
    while (text_is_word_char(*end) || *end == '.' || *end == '-')
        end++;
    if (*end || end == name)
        return FAIL(err, ERR_INVALID, "a file's name may hold only letters, digits and \"._-\"");
    for (size_t i = 0; i < index; i++)
        if (text_equal(entry->files[i]->name, name))
            return FAIL(err, ERR_INVALID, "an entry has two files named %s", name);
    return true;
}

bool entries_take_files(struct store *store, Local__Entry *entry, struct error *err)
{
    if (!entry || (unsigned)entry->kind > LOCAL__KIND__KIND_NOTE)
        return FAIL(err, ERR_INVALID, "the entry is missing, or of an unknown kind");
    for (size_t i = 0; i < entry->n_files; i++) {
        Local__Blob *blob = entry->files[i]->blob;
        struct digest digest;
        if (!check_name(entry, i, err) || !local_blob_read(blob, &digest, err) ||
            (blob->inlined &&
             !store_add(store, &digest, ENCODING_PLAIN, field_bytes(blob->data), err)))
            return false;
        blob->inlined = false;
        blob->data = (ProtobufCBinaryData){0};
    }
    return true;
}

Cubby__Write *entries_describe(struct arena *arena, const uint8_t *key, const Local__Entry *entry)
{
    struct entry_action form = entry_action_of(arena, key);
    return result_describe(arena, &form.digest, key, entry_to_result(arena, entry));
}

void entries_name(struct arena *arena, const uint8_t *key, Local__Entry *entry, uint64_t epoch)
{
    if (entry->kind != LOCAL__KIND__KIND_RESULT && entry->kind != LOCAL__KIND__KIND_POINTER)
        return;
    struct entry_action form = entry_action_of(arena, key);
    struct digest id = result_id(&form.digest, entry_to_result(arena, entry));
    Local__Source **sources = arena_alloc(arena, (entry->n_sources + 1) * sizeof *sources);
    sources[0] = source_new(arena, &id, epoch);
    for (size_t i = 0; i < entry->n_sources; i++)
        sources[i + 1] = entry->sources[i];
    entry->sources = sources;
    entry->n_sources++;
}

/* A note lies at a result's key only if somebody forged it. */
static bool gives_way(void *withdrawals, struct bytes existing)
{
    AUTO(arena) arena = {0};
    const Local__Entry *entry = message_unpack(&arena, &local__entry__descriptor, existing, NULL);
    return !entry || entry->kind == LOCAL__KIND__KIND_NOTE || withdrawals_end(withdrawals, entry);
}

bool entries_put(struct withdrawals *withdrawals, const uint8_t *key, Local__Entry *entry,
                 struct error *err)
{
    AUTO(arena) arena = {0};
    struct digests blobs = {0};
    if (!entries_take_files(withdrawals->store, entry, err))
        return false;
    if (withdrawals_end(withdrawals, entry))
        return FAIL(err, ERR_DENIED, "a result that it was built from has been withdrawn");
    for (size_t i = 0; i < entry->n_files; i++) {
        struct digest digest;
        if (local_blob_read(entry->files[i]->blob, &digest, NULL))
            PUSH(&arena, &blobs, digest);
    }
    bool replaces = entry->kind == LOCAL__KIND__KIND_MEMO || entry->kind == LOCAL__KIND__KIND_NOTE;
    return store_put(withdrawals->store, (struct entry_key){key, SCOPE},
                     message_bytes(&arena, &entry->base), &blobs, replaces ? NULL : gives_way,
                     withdrawals, err);
}
