/* Downloads the files that a report pins. */
#pragma once

#include "client/ctl/trust.h"

/* Writes DIR/sideN/NAME for each, checked against its hash, and adds the paths to `saved`. */
MUST_CHECK bool evidence_save(struct trust *trust, const Cubby__ReportDetails *details,
                              const char *dir, struct strings *saved, struct error *err);
