/* What a server needs to audit a compile: an image of every file that it used, planning and
 * fingerprint included, and a description of the call. client/share/replay.c is the other end. */
#pragma once

#include "client/build.h"

#include <ledger.pb-c.h>

/* Names both in `origin`. What the server lacks goes to the local store and into `publish`, so the
 * compile does not wait for the upload. Fails, saying why, where a replay could honestly differ. */
MUST_CHECK bool image_take(struct build *build, Cubby__Origin *origin, Local__Publish *publish,
                           struct error *err);
