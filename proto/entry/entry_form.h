/* How one of the client's entries looks in a REAPI action cache (docs/remote.md). The entry's body
 * is an output file, whose path says the kind. */
#pragma once

#include "proto/wire/message.h"

#include <trust.pb-c.h>

#define ENTRY_RESULT_PATH "cubby.result"
#define ENTRY_POINTER_PATH "cubby.pointer"
#define ENTRY_NOTE_PATH "cubby.note"
#define CLAIMS_TYPE "cubby.v1.Claims"

/* The Action that stands for a key, and its Command. It names a program that its empty input root
 * lacks, so no worker can ever produce a result for it. */
struct entry_action {
    struct bytes command, action;
    struct digest digest;
};

struct entry_action entry_action_of(struct arena *arena, const uint8_t *key);

/* KIND_LOCAL, which is never shared, for a result that is not an entry. */
Local__Kind entry_kind_of(const Reapi__ActionResult *result);
Reapi__ActionResult *entry_to_result(struct arena *arena, const Local__Entry *entry);
/* Adds what its writer says of it, for a Cubby server, to a result from entry_to_result(). */
void entry_add_claims(struct arena *arena, Reapi__ActionResult *result,
                      const Cubby__Claims *claims);
/* Leaves the body empty, and gives the output file that holds it. */
MUST_CHECK Local__Entry *entry_from_result(struct arena *arena, const Reapi__ActionResult *result,
                                           const Reapi__OutputFile **body, struct error *err);
