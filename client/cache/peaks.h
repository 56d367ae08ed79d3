/* The most memory that each step of a unit used when it last ran. A miss needs the figures before
 * it has a result, so they are an entry of their own under the unit's name, which is shared like a
 * compile record. They decide only when a step starts, and whether a probe runs before it, and are
 * in no key. */
#pragma once

#include "client/cache/step_result.h"

#include <entry.pb-c.h>

/* Empty if there are none. */
const Entry__Peaks *peaks_find(struct daemon *daemon, const struct plan *plan);
uint64_t peaks_of(const Entry__Peaks *peaks, const struct step *step); /* 0 if it is not known. */
bool peaks_say_probe(const Entry__Peaks *peaks, const struct step *step); /* See run/cutoff.h. */
/* Stores the peaks if one differs much from the `known` one. A step that hit keeps that one. */
void peaks_store(struct daemon *daemon, const struct plan *plan, const Entry__Peaks *known,
                 const struct step_results *results);
