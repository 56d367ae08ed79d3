/* The rows by which the history's events are found. */
#pragma once

#include "common/digest.h"
#include "storage/ledger/ledger.h"
#include "storage/ledger/segment.h"

enum {
    EVERY_EVENT = 255, /* An index beside those of `enum ledger_index`. */
    TERM_SIZE = 17,    /* The index, and the start of the term's SHA-256. */
    ROW_KEY_SIZE = TERM_SIZE + 8,
};

struct term {
    char hash[TERM_SIZE];
    /* WRITES_BY_KEY hashes only the first digits of a key. The others, as far as given, are
     * here. */
    uint8_t rest_size;
    char rest[HASH_HEX_SIZE - 8];
};

struct row {
    struct term term;
    struct location location;
};

/* On the heap. A zeroed list is empty. */
struct rows {
    struct row *items;
    size_t count, capacity;
};

struct term term_of(unsigned index, const char *text);
bool term_matches(const struct term *wanted, struct bytes rest);

void rows_add_event(struct rows *rows, const Cubby__Event *event, struct location location);
void rows_add(struct rows *rows, const struct row *row);
void rows_release(struct rows *rows);

struct row_key {
    char data[ROW_KEY_SIZE];
};

struct row_key row_key_of(const struct term *term, uint64_t serial);
uint64_t row_key_serial(struct bytes key); /* 0 if it is no row's key. */
