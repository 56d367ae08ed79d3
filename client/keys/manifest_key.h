/* The key of a whole compile, before its needs: the plan, the fingerprint and the source. */
#pragma once

#include "client/build.h"

/* False if the source cannot be read. */
MUST_CHECK bool manifest_key(struct build *build, struct digest *digest);
