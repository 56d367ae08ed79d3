/* A fetch is the id of a result and a reader, which here means all of its other fields. One machine
 * fetches many results, so a file of fetches has each reader once, and refers to it by number. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"
#include "common/table.h"

#include <ledger.pb-c.h>

/* The id's hash, which is all that the id is. Another text stands for its SHA-256. */
struct fetch_key {
    uint8_t hash[HASH_SIZE];
};

struct fetch_key fetch_key_of(const char *id);

/* One fetch of a result that is known from the context. */
struct posting {
    uint64_t serial;
    uint32_t reader;
    bool anonymous;
};

struct postings {
    struct posting *items;
    size_t count, capacity;
};

/* Numbered from 0. A zeroed list is empty. */
struct fetch_readers {
    struct arena arena;
    struct table numbers;
    VEC(struct bytes) packed;
    uint64_t size; /* Of them all. */
};

uint32_t fetch_readers_add(struct fetch_readers *readers, struct bytes packed); /* Unless known. */
void fetch_readers_release(struct fetch_readers *readers);

struct bytes fetch_reader_pack(struct arena *arena, const Cubby__Fetch *fetch);
/* Stands in for a reader that is lost, so that the fetch still shows. */
struct bytes fetch_reader_unknown(struct arena *arena);
