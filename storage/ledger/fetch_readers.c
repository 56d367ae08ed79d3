#include "storage/ledger/fetch_readers.h"

#include "proto/wire/message.h"

#include <string.h>

struct fetch_key fetch_key_of(const char *id)
{
    struct digest digest;
    struct fetch_key key;
    if (!digest_parse(&digest, bytes_of(id), 0, NULL))
        digest = digest_of(bytes_of(id));
    memcpy(key.hash, digest.hash, sizeof key.hash);
    return key;
}

uint32_t fetch_readers_add(struct fetch_readers *readers, struct bytes packed)
{
    uint32_t *number = table_get(&readers->numbers, packed);
    if (number)
        return *number;
    number = NEW(&readers->arena, uint32_t);
    *number = (uint32_t)readers->packed.count;
    packed = arena_bytes(&readers->arena, packed);
    PUSH(&readers->arena, &readers->packed, packed);
    table_put(&readers->numbers, packed, number);
    readers->size += packed.size;
    return *number;
}

void fetch_readers_release(struct fetch_readers *readers)
{
    table_release(&readers->numbers);
    arena_release(&readers->arena);
}

struct bytes fetch_reader_pack(struct arena *arena, const Cubby__Fetch *fetch)
{
    Cubby__Fetch reader = *fetch;
    reader.id = (char *)protobuf_c_empty_string;
    return message_bytes(arena, &reader.base);
}

struct bytes fetch_reader_unknown(struct arena *arena)
{
    Cubby__Fetch reader = CUBBY__FETCH__INIT;
    reader.reader = "(lost to damage)";
    return message_bytes(arena, &reader.base);
}
