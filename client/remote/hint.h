/* Names the roles of uploads, so that the daemon can send each as a patch of the last in its
 * role. */
#pragma once

#include "client/remote/input_root.h"
#include "proto/wire/message.h"

/* The blob's name, and its hints if it is likely to come again with few changes. */
Local__Blob *hinted_blob(struct arena *arena, const struct input_root *root,
                         const struct upload *upload);
