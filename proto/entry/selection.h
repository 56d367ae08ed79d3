/* What an admin's selection of results means, on a server and on a bucket alike. */
#pragma once

#include "proto/wire/message.h"

#include <trust.pb-c.h>

/* Fails with ERR_INVALID if a field is malformed. */
MUST_CHECK bool selection_check(const Cubby__Selection *selection, struct error *err);
bool origin_has_part(const Cubby__Origin *origin, const char *part);
/* For the log of decisions. Empty if nothing is selected. */
const char *selection_text(struct arena *arena, const Cubby__Selection *selection);
