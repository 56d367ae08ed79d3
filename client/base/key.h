/* A key is the SHA-256 of labelled fields. Every field has its length, so no two lists collide. */
#pragma once

#include "common/arena.h"
#include "common/digest.h"

struct key {
    struct hasher hasher;
};

void key_start(struct key *key, const char *purpose);
/* For a name that no result is found by, and that must mean the same in every release: a record of
 * a past call, or a part of a toolchain. It does not change with the key version. */
void key_start_lasting(struct key *key, const char *purpose);
void key_add(struct key *key, const char *label, struct bytes value);
void key_add_text(struct key *key, const char *label, const char *text); /* NULL differs from "". */
void key_add_number(struct key *key, const char *label, uint64_t number);
void key_add_digest(struct key *key, const char *label, const struct digest *digest);
void key_add_list(struct key *key, const char *label, const struct strings *list);
struct digest key_finish(struct key *key);
