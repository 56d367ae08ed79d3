/* Entries and their exposure, as several commands show them. */
#pragma once

#include "client/ctl/print.h"

#include <trust.pb-c.h>

const Cubby__Write *entry_write(struct arena *arena, const Cubby__Entry *entry); /* Never NULL. */

/* The client's entries number their files, and keep the compiler's messages in their body. */
const char *shown_file_name(struct arena *arena, const char *name);

/* Where one result came from. */
void print_entry(struct arena *arena, const Cubby__Entry *entry, const char *indent);
/* Each compile's steps stand beneath its object. Both say how many of `total` are left out. */
void print_entries(struct arena *arena, Cubby__Entry *const *entries, size_t count, uint64_t total,
                   const char *indent);
void print_readers(struct arena *arena, Cubby__Reader *const *readers, size_t count,
                   uint64_t total);
void print_causes(struct arena *arena, Cubby__Entry *const *causes, size_t count);
void print_compiles(struct arena *arena, Cubby__Entry *const *compiles,
                    size_t count); /* A row each. */
/* `entry` is the one whose exposure it is. Either may be NULL. */
void print_exposure(struct arena *arena, const Cubby__Exposure *exposure, const Cubby__Entry *entry,
                    uint64_t skipped);
