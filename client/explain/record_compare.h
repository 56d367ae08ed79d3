/* Puts the differences between two compile records into words, the most telling first. */
#pragma once

#include "client/explain/comparison.h"

void record_compare(const struct comparison *comparison);
/* Where that has found nothing. This always gives a cause. */
void record_compare_keys(const struct comparison *comparison);
