/* What a call leaves in its build, for `cubby summary`. It travels with the call's last request to
 * the daemon, for whose reply nobody waits. */
#pragma once

#include "client/explain/call_end.h"

void build_call_add(const struct daemon *daemon, Local__Finish *finish,
                    const struct compilation *done, const struct call_end *end,
                    const struct call_facts *facts);
