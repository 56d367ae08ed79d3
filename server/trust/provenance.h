/* Writes down who wrote a result, and who fetched it. */
#pragma once

#include "server/trust/results.h"

#include <trust.pb-c.h>

/* Takes the writer's claims out of a result, so that they are never served. NULL without any. */
const Cubby__Claims *provenance_take_claims(Reapi__ActionResult *result, struct arena *arena);

/* The event for a result that is about to be written, complete but for `placed`. The claimed origin
 * is copied to the ledger. `claims` may be NULL. */
Cubby__Event *provenance_describe(struct trust *trust, const struct digest *action,
                                  const Reapi__ActionResult *result, const struct author *author,
                                  const Cubby__Claims *claims, struct arena *arena);
/* For a rebuild: it is of the same key and compile as the write that it answers. */
void provenance_inherit(Cubby__Write *write, const Cubby__Write *earlier);
const Cubby__Origin *provenance_origin(struct trust *trust, const Cubby__Write *write,
                                       struct arena *arena); /* May be NULL. */
const Cubby__Audit *provenance_latest_audit(struct trust *trust, const Cubby__Write *write,
                                            struct arena *arena); /* Likewise. */
/* Whether an audit has shown that owner's copy to be wrong, and none has confirmed it since. */
bool provenance_is_disproved(struct trust *trust, const char *id, const char *owner);

void provenance_note_fetch(struct trust *trust, const char *id, const struct reader *reader);
