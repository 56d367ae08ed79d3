/* Early cut-off: a step whose text has changed may still give its back end the same work. A *probe*
 * runs only the tool's front end, and writes the compiler's own intermediate form in place of the
 * back end's product. The product is kept, and shared, under that form.
 *
 * On a miss the step's real command runs unchanged, so the product is always the full compile's. A
 * hit takes the step's other outputs and its messages from the probe. A product is therefore kept
 * only if the real run and the probe agreed on those, and had the same inputs.
 *
 * Where a unit's last compile left such an entry, the probe runs first, or beside the real run
 * on an idle machine. Otherwise it runs afterwards, beside the later steps, and only if the back
 * end took long enough to repay it. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/speculation.h"

/* One step's way through this. It starts zeroed. */
struct cutoff {
    bool applies, probed, pays;
    struct probe_plan probe;
    struct lookup lookup;       /* Of the product. */
    struct step_result run;     /* Of the probe. */
    struct trace *trace;        /* Likewise; NULL unless it succeeded. */
    struct digest real_outputs; /* What the real run wrote and printed, besides the product. */
    bool has_real_run;
    struct speculation speculation; /* If it has started, that is the real run. */
};

/* For a step that has missed. True if its outputs are in place, and `trace` is what made them. */
bool cutoff_try(const struct executor *executor, struct cutoff *cutoff, struct step_result *result,
                struct trace **trace);
/* Right after the real run, while its outputs are as the tool left them. */
void cutoff_note_run(const struct executor *executor, struct cutoff *cutoff,
                     const struct step_result *result, const struct trace *trace);
/* Once the step is stored, keeps its product. Later steps may be reading its outputs meanwhile. */
void cutoff_store(const struct executor *executor, struct cutoff *cutoff,
                  struct step_result *result);
