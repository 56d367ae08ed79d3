/* Tells whether two PTX files are one program in two of the forms that cicc chooses between.
 *
 * Within a function, these do not count: the numbers of registers, line information, where a
 * constant is put into a register, and how a run of adjacent plain loads is ordered and grouped
 * into vectors. Every other line counts, in order, with the values that it uses. A line that is not
 * understood counts as it stands. The text may be hostile. */
#pragma once

#include "common/digests.h"

/* A digest for each function's body, and a last one for all the rest. Empty if `text` is no PTX. */
struct digests ptx_digests(struct arena *arena, struct bytes text);
