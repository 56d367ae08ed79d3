/* Reads one setting's value as people type it. Private to the config module. */
#pragma once

#include "common/config.h"

/* Writes `field` only on success. The error says what was expected. */
MUST_CHECK bool config_value_parse(struct arena *arena, const struct setting *setting,
                                   const char *text, void *field, struct error *err);
/* The value of a SETTING_FLAGS, as a user would type it. */
const char *config_value_flags(struct arena *arena, const char *const *choices, unsigned flags);
