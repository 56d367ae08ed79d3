/* Many projects give every unit a macro that few use, such as the commit. nvcc's tools get
 * preprocessed text and never see it, yet it would be the root cause of every miss. */
#pragma once

#include "client/run/compile.h"

/* The flags that define or undefine a macro which is in no step's key, and which no input names. A
 * pasted name is not found, so this may order the reasons for a miss, and must decide no hit. */
struct strings idle_macros_among(struct arena *arena, const struct compilation *done,
                                 const struct strings *flags);
