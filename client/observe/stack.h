/* The stack of a traced process that has just executed a program. The kernel has put the program's
 * path, arguments and variables there. */
#pragma once

#include "client/base/call.h"

/* `top` is the stack pointer that the program starts with. For a script, the arguments
 * start with its interpreter. */
MUST_CHECK bool stack_read_command(struct arena *arena, pid_t pid, uint64_t top,
                                   struct command *command);
/* Writes a command into the unused stack below `top`, and gives the arguments for execve(). */
MUST_CHECK bool stack_write_command(pid_t pid, uint64_t top, const struct command *command,
                                    uint64_t args[3]);
