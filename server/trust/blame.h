/* Whose fault a wrong result is. An honest writer that takes a forged step from the cache stores a
 * wrong object too, so the writer of a disproved result need not be the forger. */
#pragma once

#include "server/trust/result_set.h"

/* Adds the causes among this write and the steps behind it: those that an audit has disproved, and
 * that were not themselves built from a disproved one. */
void blame_add_causes(struct result_set *causes, struct trust *trust, const Cubby__Event *event);
