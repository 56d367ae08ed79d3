/* Decides for how long a remote is worth waiting for. A fetch is given up once it costs more than
 * the work that it would save, and a remote that keeps costing more than it saves is left alone for
 * a while. docs/slow-remotes.md gives the rules with their numbers.
 *
 * Every limit has a grace on top, and grows with the load of the machine and the fetches that share
 * the link, so that only a slow remote ever meets one. Times are those of clock_steady_ms(). */
#pragma once

#include "common/arena.h"

/* Of one remote. Threads may share it. A zeroed budget is ready for use. */
struct fetch_budget {
    pthread_mutex_t lock;
    unsigned cores;   /* Found out when it is first needed. */
    unsigned fetches; /* In progress, */
    uint64_t bytes;   /* and what is known of their sizes. */
    int64_t typical_work_ms, round_trip_ms;

    /* What fetches have cost beyond what they saved, less a share of the time and work since. */
    int64_t debt_ms, debt_at_ms;
    unsigned debtors; /* The most fetches that ran at once while it arose. */
    int64_t skip_until_ms;

    /* A download that was given up shows that the link is slower than this. */
    uint64_t bytes_per_s;
    int64_t rate_until_ms;
};

/* For work that was done here. */
void fetch_budget_note_work(struct fetch_budget *budget, uint64_t work_ms);
void fetch_budget_reset(struct fetch_budget *budget); /* Gives the remote a new chance. */

enum fetch_verdict {
    FETCH_GOES_ON,
    FETCH_SKIPPED,   /* The remote was not asked. */
    FETCH_NO_ENTRY,  /* Not even the entry came in time. */
    FETCH_TOO_LARGE, /* Its files were not asked for. */
    FETCH_OVERDUE,   /* Its files did not come in time. */
};

/* One look-up, with the download that follows it. The caller sets the first three fields. */
struct fetch {
    struct fetch_budget *budget;
    int64_t grace_ms;
    int64_t overspent_ms; /* By its compile's look-ups so far. fetch_end() adds this one's. */

    enum fetch_verdict verdict;
    unsigned load; /* How many times slower this machine is than when idle. */
    int64_t load_sum, load_samples;
    int64_t started_ms, measured_ms, ended_ms;
    int64_t known_ms; /* When the next two became known, or 0. */
    int64_t work_ms;
    uint64_t size;
    unsigned most_fetches; /* That the link carried at once meanwhile. */
    uint64_t most_bytes;
};

/* Each start needs its end, whatever the verdict. */
void fetch_start(struct fetch *fetch, int64_t now_ms);
/* For how long the entry may still be waited for. */
int64_t fetch_patience_ms(struct fetch *fetch, int64_t now_ms);
void fetch_expect(struct fetch *fetch, uint64_t work_ms, uint64_t size, int64_t now_ms);
/* Looks at the machine's load, if the fetch has lasted long enough for that to matter. */
void fetch_measure_load(struct fetch *fetch, int64_t now_ms);
bool fetch_goes_on(struct fetch *fetch, int64_t now_ms);

enum fetch_result {
    FETCH_HIT,
    FETCH_MISS,
    FETCH_GIVEN_UP, /* On its verdict. */
    FETCH_FAILED,   /* Which says nothing about the remote's speed. */
};

void fetch_end(struct fetch *fetch, enum fetch_result result, int64_t now_ms);
/* The verdict of a fetch that was given up, for people. */
const char *fetch_describe(const struct fetch *fetch, struct arena *arena);
