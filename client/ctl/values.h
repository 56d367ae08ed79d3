/* The values in the arguments of the admins' commands, as people type them. A function that reads
 * an option leaves its result alone if the option is absent. */
#pragma once

#include "client/ctl/arguments.h"

#include <trust.pb-c.h>

/* A whole number from 1 to `most`. The error names `what`. */
MUST_CHECK bool value_number(const char *what, const char *text, uint64_t most, uint64_t *number,
                             struct error *err);
/* The SHA-256 of the file if there is one of that name, or else the digits that were typed. */
MUST_CHECK char *value_target(struct arena *arena, const char *word, struct error *err);

/* Such as "90s", "30m", "2h", "3d" or "1w". */
MUST_CHECK bool option_duration(const struct arguments *arguments, const char *option,
                                uint64_t *in_ms, struct error *err);
/* --before and --limit. */
MUST_CHECK bool options_page(const struct arguments *arguments, uint64_t *before, uint32_t *limit,
                             struct error *err);
/* A KEY or --key, and --writer, --since, --until and --part. */
MUST_CHECK Cubby__Selection *options_selection(const struct arguments *arguments,
                                               struct error *err);
