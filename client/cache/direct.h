/* A direct hit starts no process. Its entry is a local manifest, keyed by the call's arguments,
 * directory and variables, and it rests on everything that was observed, planning included. Logs
 * call it "recall". */
#pragma once

#include "client/cache/lookup.h"
#include "client/cache/output.h"

/* Fills `output` if the call has such an entry, and that entry holds. Writes nothing. */
bool direct_find(struct daemon *daemon, struct output *output);
bool direct_restore(struct daemon *daemon, const struct output *output); /* Writes the files. */
/* Sets the output's `local_key`. Stores nothing where the plan or the inputs rule it out. */
void direct_store(struct daemon *daemon, const struct plan *plan, const struct inputs *inputs,
                  const struct entry_log *entries, struct output *output);
