/* The hash chain of decisions and reports. It is kept in two copies of one segment, and a third
 * file, `head`, names the newest event, so that a lost end shows. It is read whole at each start
 * and owes nothing to LMDB. The caller locks. */
#pragma once

#include "common/digest.h"
#include "storage/ledger/segment.h"

enum {
    CHAIN_COPIES = 2
};

extern const char *const CHAIN_COPY_NAMES[CHAIN_COPIES];

struct chain {
    struct arena arena;
    const char *dir;
    struct ledger_name name;
    VEC(struct location) locations;
    uint64_t size;          /* Of each copy. */
    uint64_t serial;        /* Of the newest event, even if that is lost. */
    struct digest_hex link; /* Its hash. */
    bool lost;
    bool open;
    int copies[CHAIN_COPIES], head;
};

/* What the files hold between them. */
struct chain_files {
    struct buf merged, copies[CHAIN_COPIES];
    bool damaged[CHAIN_COPIES]; /* Beyond what a killed process leaves. */
    bool head_damaged;
};

/* Changes no file. `is_new` says that no other part of the ledger exists yet. */
MUST_CHECK bool chain_inspect(struct chain *chain, const char *dir, bool is_new,
                              struct chain_files *files, struct error *err);
void chain_files_release(struct chain_files *files);

/* Inspects, and makes the files agree. */
MUST_CHECK bool chain_open(struct chain *chain, const char *dir, bool is_new, struct error *err);
void chain_release(struct chain *chain); /* Safe on a zeroed chain. */

/* The event has its serial. Sets its link, and syncs. */
MUST_CHECK bool chain_append(struct chain *chain, Cubby__Event *event, struct error *err);
void chain_find(const struct chain *chain, struct range range, struct locations *found);
/* Needs no lock. */
bool chain_read(const struct chain *chain, struct location location, struct arena *arena,
                struct segment_frame *frame);
