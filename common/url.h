/* The URL of a remote, as people type it and as they may be shown it. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

/* Gives one spelling of it: a scheme in lower case, and no slash at the end. A text without a
 * scheme is grpc://. The error says what was expected, and repeats none of the text. */
MUST_CHECK bool url_parse(struct arena *arena, const char *text, const char **url,
                          struct error *err);
/* Without any USER:PASSWORD@, or a query, which may hold a signature; also if the rest is
 * malformed. NULL gives NULL. */
const char *url_shown(struct arena *arena, const char *url);
/* Decodes %XX. A '%' that starts no such code stands for itself. */
const char *url_decoded(struct arena *arena, const char *text);
