/* Which build a call belongs to: the one that the setting `build` names, or else its CI job, or
 * else the run of make or ninja that has started it. */
#pragma once

#include "client/base/call.h"
#include "proto/wire/message.h"

Local__Membership *build_of(const struct call *call);
/* The variables with which a call that a wrapper starts belongs to this call's build. */
struct strings build_variables(const struct call *call);
