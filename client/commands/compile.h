/* `cubby COMPILER ARGS...`: compiles through the cache, or else becomes the original command. */
#pragma once

#include "client/base/call.h"

int command_compile(struct call *call, const char *const *argv); /* Returns the exit code. */
