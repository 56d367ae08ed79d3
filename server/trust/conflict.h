/* What follows when evidence comes with an upload. */
#pragma once

#include "server/cache/namespace.h"

/* Two results for one key. Both go into quarantine, unless the second is a contributor's, a
 * contributor has had workers run one action twice, or chance explains them; see chance.h. */
void conflict_report(struct namespace *ns, const Cubby__Event *served, const Cubby__Event *rival,
                     bool for_contributor);

/* Contents that did not match their digest, and were refused. */
void conflict_report_upload(struct namespace *ns, const char *writer, const struct error *cause);
