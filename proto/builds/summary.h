/* Adds up the calls of one build. Time and memory grow no faster than sorting them does. */
#pragma once

#include "proto/builds/build_file.h"

Cubby__BuildSummary *summary_of(struct arena *arena, const struct build_file *file);

/* What people know a call by: its source, or else its output, or else its compiler. */
const char *summary_name_of(const struct build_file *file, const Cubby__BuildCall *call);
struct build_calls summary_slowest_first(struct arena *arena, const struct build_calls *calls);
