/* Checking, repairing and copying the folder of one store, with the ledger and evidence in it. */
#pragma once

#include "common/error.h"

struct maintain_callbacks {
    void (*progress)(void *context, const char *task, uint64_t done, uint64_t total);
    void (*problem)(void *context, const char *path, const char *problem, bool repaired);
    void *context;
};

struct maintain_counts {
    uint64_t blobs, bytes, records, events, decisions, evidence;
};

/* No process may have the store open. Adds to `counts`. Damage goes to the callbacks, and is no
 * failure. What a killed process leaves is no damage. */
MUST_CHECK bool fsck_store(const char *dir, bool repair, const struct maintain_callbacks *callbacks,
                           struct maintain_counts *counts, struct error *err);

/* Another process may have the store open. The copy is like the store after a killed process, and
 * is not synced. Counts blobs, bytes and evidence. */
MUST_CHECK bool backup_store(const char *dir, const char *to,
                             const struct maintain_callbacks *callbacks,
                             struct maintain_counts *counts, struct error *err);
