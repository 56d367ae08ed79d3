/* The store keeps the log line of the latest call for each source and each output. */
#pragma once

#include "client/base/cause.h"
#include "client/run/compile.h"

#include <jansson.h>

/* As a log line has them: absolute, or NULL. */
const char *latest_call_source(const struct call *call, const struct compilation *done);
const char *latest_call_output(const struct call *call, const struct compilation *done);
/* Whether that "source" is only the last input of a link. The link must not take the place of the
 * call that made that file. */
bool latest_call_only_links(const char *source, enum cause cause);

void latest_call_add(struct arena *arena, Local__Finish *finish, const json_t *line,
                     const char *source, const char *output);
/* The line of the latest call that named `file`, or of any call if it is NULL. May be NULL. */
json_t *latest_call_find(struct daemon *daemon, const char *file);
