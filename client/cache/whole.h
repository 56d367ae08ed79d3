/* A compile as a whole, in two forms.
 *
 * The manifest is shared. It is keyed by the plan and the fingerprint, and its needs are the files
 * that preprocessing read or missed, so a fresh machine gets the object without preprocessing.
 *
 * The recall is a local memo, keyed by arguments, directory and environment. It rests on everything
 * that was observed, planning included, so a repeated call starts no process. */
#pragma once

#include "client/cache/result.h"

struct whole {
    struct lookup lookup;    /* Of the manifest. */
    struct digest key;       /* Names the result in logs. */
    struct digest local_key; /* The recall's, if there is one. Else the same. */
    const char *source;
    /* With this call's own paths and messages. */
    struct result result;
};

/* Each of these three writes the outputs if it succeeds, and fills `whole`. */
bool recall_find(struct build *build, struct whole *whole);
bool manifest_find(struct build *build, struct whole *whole);
/* After the steps have run, and written the outputs themselves. */
void manifest_record(struct build *build, struct whole *whole);

void recall_record(struct build *build, struct whole *whole);
