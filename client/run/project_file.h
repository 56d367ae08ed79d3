/* A project can commit some settings in a file at its root. Every call looks for the file and reads
 * it before it makes any key, so nothing is remembered that an edit could leave stale. */
#pragma once

#include "client/base/call.h"

/* Adds the nearest file to the call's settings, unless they have one. `argv` is a compiler's
 * command, or empty. Never fails: what is wrong is listed with the settings' problems. */
void project_file_apply(struct call *call, const struct strings *argv);
