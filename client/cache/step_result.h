/* What became of a plan's steps. */
#pragma once

#include "client/cache/lookup.h"

enum step_outcome {
    STEP_HIT,
    STEP_REMOTE,
    STEP_LOCAL
};

/* The step's outputs lie at their paths. Only the thread of the step writes to this. */
struct step_result {
    const struct step *planned;
    struct step step; /* The copy that was keyed and run. */

    bool succeeded;
    enum step_outcome outcome;
    int status; /* As from wait(), if its tool ran here. */
    uint64_t cost_ms;
    int64_t ready_ms, done_ms; /* Steady times: its inputs were there, and its outputs were. */
    uint64_t peak_bytes;       /* 0 if its tool did not run. */
    bool was_killed;           /* Its first run was, probably for want of memory. */
    bool repeatable;           /* It ran as drivers/repeatable.h says. */
    bool cut_off;              /* It is a hit by its intermediate form; see run/cutoff.h. */
    bool probes_next;          /* The unit's next compile should try for such a hit. */
    uint64_t probe_ms;         /* What that hit took. */
    struct printed printed;
    struct strings side_files; /* What it wrote besides its declared outputs. */

    struct cache_key key;
    struct dependencies met; /* What that key covers beyond step_key(). */
    struct ancestry ancestry;
    struct entry_log log;
    const char *unstorable;     /* Why it was not stored, or NULL. */
    const char *remote_failure; /* Why it did not run on a worker as it should have, or NULL. */
};

/* In the plan's order. */
struct step_results {
    struct step_result **items;
    size_t count, capacity;
};

struct step_result *step_results_add(struct arena *arena, struct step_results *results,
                                     const struct step *planned);
struct step_result *step_results_of(const struct step_results *results, const struct step *planned);
const char *
step_results_remote_failure(const struct step_results *results); /* The last, or NULL. */
char *step_result_repeatable(const struct step_result *result);  /* As an entry states it. */
/* Takes over what a finished look-up of the step has learned. */
void step_result_add_lookup(struct step_result *result, const struct lookup *lookup);
/* The step whose failure the driver would have met first; NULL if one before it has not ended. */
const struct step_result *step_results_first_failure(const struct plan *plan,
                                                     const struct step_results *results);
/* All that the compile prints, in the driver's order, up to its first failure. */
struct printed step_results_printed(const struct plan *plan,
                                    const struct observations *observations,
                                    const struct step_results *results);
