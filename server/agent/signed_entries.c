#include "server/agent/signed_entries.h"

#include "proto/entry/entry_form.h"

/* The id only tells such sources apart. A tombstone goes by the writer's name. */
static Local__Source *source_of_key(struct arena *arena, const char *writer, const char *key,
                                    uint64_t epoch)
{
    struct digest id = digest_of(bytes_of(arena_printf(arena, "%s %s", writer, key)));
    Local__Source *source = source_new(arena, &id, epoch);
    source->writer = arena_strdup(arena, writer);
    source->key = arena_strdup(arena, key);
    return source;
}

Local__Source *source_of_own_key(struct arena *arena, const struct public_key *key, uint64_t epoch)
{
    return source_of_key(arena, key->name, "", epoch);
}

void entry_add_signed(struct arena *arena, Local__Entry *entry, const struct signed_entry *from,
                      uint64_t epoch)
{
    entry->envelope = field_of(from->envelope);
    if (entry->kind == LOCAL__KIND__KIND_NOTE)
        return;
    const Cubby__Claims *claims = from->statement->claims;
    struct digest parent;
    for (size_t i = 0; i < claims->n_parents; i++)
        if (digest_parse(&parent, bytes_of(claims->parents[i]), 0, NULL))
            MESSAGE_ADD(arena, entry, sources, source_new(arena, &parent, epoch));
    struct public_keys signers = signed_entry_signers(arena, from);
    EACH (key, &signers)
        MESSAGE_ADD(arena, entry, sources, source_of_key(arena, key->name, key->text, epoch));
    for (size_t i = 0; i < entry->n_sources; i++)
        entry->sources[i]->since_ms = signed_entry_since_ms(from);
}

bool entry_is_trusted(const Local__Entry *entry, const char *trust_keys)
{
    AUTO(arena) arena = {0};
    struct keyring keyring;
    bool valid = keyring_read(&arena, NULL, trust_keys, &keyring, NULL);
    for (size_t i = 0; i < entry->n_sources; i++)
        if (*entry->sources[i]->key &&
            !(valid && keyring_accepts(&keyring, entry->sources[i]->key)))
            return false;
    return true;
}

struct outgoing_entry entry_outgoing(struct arena *arena, const uint8_t *key,
                                     const Local__Entry *entry, struct bytes origin,
                                     uint64_t cursor)
{
    Cubby__Claims *claims = message_new(arena, &cubby__claims__descriptor);
    struct outgoing_entry outgoing = {.action = entry_action_of(arena, key).digest,
                                      .key = key,
                                      .result = entry_to_result(arena, entry),
                                      .blobs = entry_blobs(arena, entry),
                                      .body = field_bytes(entry->body),
                                      .claims = claims,
                                      .origin = origin};
    struct digest digest = digest_of(origin);
    claims->key = hex_of(arena, key);
    claims->origin = origin.size ? file_message(arena, "", &digest) : NULL;
    claims->tool = entry->tool;
    claims->arch = entry->arch;
    claims->varies = entry->varies;
    claims->repeatable = entry->repeatable;
    claims->cursor = cursor;
    for (size_t i = 1; i < entry->n_sources; i++) {
        const Local__Source *source = entry->sources[i];
        if (!*source->writer)
            MESSAGE_ADD(arena, claims, parents, hex_of(arena, source->id.data));
        else if (*source->key)
            strings_push(arena, &outgoing.built_on, source->key);
    }
    return outgoing;
}
