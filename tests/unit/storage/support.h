/* What the tests of the ledger and of damaged files share. */
#pragma once

#include "storage/ledger/ledger.h"

#include <setjmp.h>

#include <cmocka.h>

struct fixture {
    struct arena arena;
    const char *top, *dir; /* A store's folder, and the ledger's in it. */
    struct ledger *ledger;
    struct error err;
};

int fixture_set_up_closed(void **state);
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
void close_ledger(struct fixture *f);
void reopen_ledger(struct fixture *f);
const char *ledger_path(struct fixture *f, const char *name);
const char *newest_segment(struct fixture *f); /* The path of the newest. */

/* Events are numbered. A write's id is "id-N", and its writer "writer-M" with M = N mod 3. */
Cubby__Event *write_event(struct arena *arena, unsigned number);
Cubby__Event *fetch_event(struct arena *arena, const char *id);
Cubby__Event *audit_event(struct arena *arena, const char *id);
Cubby__Event *decision_event(struct arena *arena, const char *verb);
uint64_t append(struct fixture *f, Cubby__Event *event); /* Returns the serial. */
/* To a closed ledger's segment, where that release kept fetches too. */
void append_as_release_0_1(const char *segment, Cubby__Event *event, uint64_t serial);

struct serials {
    struct arena *arena;
    uint64_t *items;
    size_t count, capacity;
};

struct serials walk(struct fixture *f, struct ledger_query query);
/* Asserts that walking and counting agree. */
size_t count_of(struct fixture *f, enum ledger_index index, const char *term);

uint64_t next_random(uint64_t *state);
size_t size_of(const char *path);
void flip_bit(const char *path, size_t offset, unsigned bit);
void set_version(const char *path, uint8_t version); /* Of one of the ledger's files. */
/* Writes beyond `size` fail, as on a full disk. 0 lifts the limit. */
void limit_file_size(size_t size);
void ignore_progress(void *context, const char *task, uint64_t done, uint64_t total);
void back_up(struct fixture *f, const char *to);
/* Runs fsck, which repairs unless `repaired` is NULL. Returns how many problems are left. */
size_t problems_in(const char *store_dir, size_t *repaired);
