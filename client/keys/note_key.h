/* The keys of the notes on a source. They stay the same when it is edited. */
#pragma once

#include "client/keys/fields.h"

struct digest peaks_key(const struct plan *plan);
/* One source may be compiled into several objects, each with its own flags. */
struct digest record_key(const struct plan *plan, bool with_output);
