/* What the checks of the store and of the ledger share. Private to storage/. */
#pragma once

#include "storage/database/database.h"
#include "storage/maintain/maintain.h"

struct fsck {
    struct arena arena;
    bool repair;
    const struct maintain_callbacks *watcher;
    struct maintain_counts *tally;
};

void fsck_tell(struct fsck *fsck, const char *path, const char *problem, bool repaired);
void fsck_progress(struct fsck *fsck, const char *task, uint64_t done, uint64_t total);
/* Tells of a damaged file. The repair is to rename it to PATH.damaged. */
void fsck_set_aside(struct fsck *fsck, const char *path, const char *problem);

MUST_CHECK bool fsck_ledger(struct fsck *fsck, const char *dir, struct error *err);
