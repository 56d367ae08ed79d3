/* The keys of the notes on a source. They stay the same when it is edited. */
#pragma once

#include "client/keys/fields.h"

struct digest peaks_key(const struct plan *plan);
/* One source may be compiled in several ways. `exact` names one by its object and its arguments. */
struct digest record_key(const struct plan *plan, bool exact);
