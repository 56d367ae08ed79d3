/* What tells two results for one action apart. Servers, local daemons and buckets agree on it. */
#pragma once

#include "proto/entry/ledger_enums.h"
#include "proto/wire/message.h"

enum {
    MAX_OUTPUTS_LISTED = 256 /* In a write. */
};

/* Covers the action and all that the result says, but not when or where it was made. */
struct digest result_id(const struct digest *action, const Reapi__ActionResult *result);

/* A write with the result's id, action, kind and outputs, and its key if that is not NULL. */
Cubby__Write *result_describe(struct arena *arena, const struct digest *action, const uint8_t *key,
                              const Reapi__ActionResult *result);

/* The file that a person would call the result, such as the object. May be NULL. */
const Cubby__File *result_main_file(const Cubby__Write *write);
