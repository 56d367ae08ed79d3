/* The counts of `cubby stats` that the client keeps itself: the faults that calls met, and the
 * calls that reached no daemon. They are in a small file in the store's folder or, where that
 * cannot be written, in the temporary folder. A call without trouble never touches it. */
#pragma once

#include "client/base/call.h"
#include "client/base/cause.h"
#include "proto/wire/message.h"

#include <jansson.h>

/* Both give up silently. `why` replaces the text of the latest fault. */
void spool_add_fault(const struct call *call, enum fault fault, const char *why);
void spool_add_counters(const struct call *call, Local__Counter *const *counters, size_t count);

/* Adds what is kept to `counters`, an object of numbers. Returns the latest fault, or "". */
const char *spool_read(const struct call *call, json_t *counters);
void spool_zero(const struct call *call);
void spool_sum(json_t *counters, const char *name, json_int_t amount);
