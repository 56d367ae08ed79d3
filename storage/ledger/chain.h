/* The book of decisions and reports: two copies of one file, and a third, `head`, that names the
 * newest event, so that a lost end shows. It is read whole at each start and owes nothing to LMDB.
 * Private to storage/. The caller locks. */
#pragma once

#include "common/digest.h"
#include "storage/ledger/book.h"
#include "storage/ledger/place.h"

enum {
    CHAIN_COPIES = 2
};

extern const char *const CHAIN_COPY_NAMES[CHAIN_COPIES];

struct chain {
    struct arena arena;
    const char *dir;
    struct book_name name;
    VEC(struct place) places;
    uint64_t size;          /* Of each copy. */
    uint64_t serial;        /* Of the newest event, even if that is lost. */
    struct digest_hex link; /* Its hash. */
    bool lost;
    bool open;
    int copies[CHAIN_COPIES], head;
};

/* What the files hold between them. */
struct chain_survey {
    struct buf merged, files[CHAIN_COPIES];
    bool damaged[CHAIN_COPIES]; /* Beyond what a killed process leaves. */
    bool head_damaged;
};

/* Changes no file. `is_new` says that no other part of the ledger exists yet. */
MUST_CHECK bool chain_survey(struct chain *chain, const char *dir, bool is_new,
                             struct chain_survey *survey, struct error *err);
void chain_survey_release(struct chain_survey *survey);

/* Surveys, and makes the files agree. */
MUST_CHECK bool chain_open(struct chain *chain, const char *dir, bool is_new, struct error *err);
void chain_release(struct chain *chain); /* Safe on a zeroed chain. */

/* The event has its serial. Sets its link, and syncs. */
MUST_CHECK bool chain_append(struct chain *chain, Cubby__Event *event, struct error *err);
void chain_find(const struct chain *chain, struct span span, struct places *found);
/* Needs no lock. */
bool chain_read(const struct chain *chain, struct place place, struct arena *arena,
                struct book_frame *frame);
