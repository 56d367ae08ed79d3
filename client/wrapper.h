/* `cubby COMPILER ARGS...`: compiles through the cache, or else becomes the original command. */
#pragma once

#include "client/call.h"

int wrapper_main(struct call *call, const char *const *argv); /* Returns the exit code. */
