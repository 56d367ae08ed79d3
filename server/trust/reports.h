/* Reports of possible poisoning. Each change is an event in the ledger, and all are in memory. */
#pragma once

#include "common/arena.h"
#include "common/buf.h"
#include "common/error.h"
#include "common/table.h"
#include "proto/entry/ledger_enums.h"

struct trust;

struct reports {
    pthread_mutex_t lock;
    struct arena arena;
    VEC(struct buf) packed;  /* By number, less one. */
    struct table by_subject; /* Numbers. A report is also found by the id of what was served. */
    struct table by_opener;  /* How many open ones each contributor or reader has started. */
    size_t open;
};

struct finding {
    enum trigger trigger;
    const char *by, *detail;
    enum verdict verdict;       /* VERDICT_UNKNOWN leaves it as it is. */
    const char *reason;         /* So does NULL. */
    const Cubby__Event *served; /* The write in doubt. */
    const Cubby__Event *rival;
    const char *subject; /* NULL: the file that was served. */
    uint64_t report;     /* Joins this one, if it is open. */
    bool untrusted;      /* From a contributor or a reader. */
    bool wants_audit;
};

/* Opens or joins a report, pins the files, and queues the audit. Returns its number, or 0. */
uint64_t reports_add_finding(struct trust *trust, const struct finding *finding);
/* Adds a side, and pins its files. It is no sighting. */
void reports_add_rebuild(struct trust *trust, uint64_t number, const Cubby__Event *rebuilt);
/* Ends the wait for an audit. The verdict and the reason are as in a finding. */
void reports_conclude(struct trust *trust, uint64_t number, enum verdict verdict,
                      const char *reason);
MUST_CHECK bool reports_resolve(struct trust *trust, uint64_t number, const char *actor,
                                const char *note, struct error *err);

Cubby__Report *reports_get(struct reports *reports, uint64_t number, struct arena *arena);
uint64_t reports_count(struct reports *reports);
size_t reports_count_open(struct reports *reports);
uint64_t reports_about(struct reports *reports, const char *id); /* The latest, or 0. */
bool report_is_open(const Cubby__Report *report);

void reports_remember(struct reports *reports, const Cubby__Report *report); /* While opening. */
void reports_release(struct reports *reports);
