/* A step with a `split` runs as a front end and a back end. The back end's object is kept under the
 * intermediate file that it came from, so it is not made again after an edit that leaves that file
 * as it was. Such entries stay in the local store. */
#pragma once

#include "client/cache/step_result.h"
#include "client/run/executor.h"

struct split_entry {
    struct digest key;
    Local__Entry
        *entry; /* NULL if there is none to store. Without a file, it rules the split out. */
};

/* The front end has run. Makes the step's output. */
MUST_CHECK bool split_finish(const struct executor *executor, struct step_result *result,
                             struct split_entry *split, struct error *err);
/* Only once the step is stored has its result an id, whose withdrawal then ends this entry too. */
void split_store(const struct lookup *lookup, const struct step_result *result,
                 const struct split_entry *split);
