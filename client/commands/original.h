/* Runs the command that Cubby was given, as it is. */
#pragma once

#include "client/base/call.h"

/* In place of this process. Returns the exit code for a command that cannot be run. */
int original_become(const struct command *command);
/* As a child with all of this process's descriptors, so that its time and memory can be told. It
 * gets the signals that would end the call, and dies with this process. Returns its wait status, or
 * -1 if such a signal has come already or there is no room for a process. */
int original_run(const struct command *command, const struct cancel *cancel, uint64_t *peak_bytes);
/* Dies of the signal in a wait status, or else returns its exit code. */
int original_end_like(int status);
