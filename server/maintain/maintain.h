/* The commands of cubbyd that work on a folder and serve nothing: fsck and backup. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

bool maintain_is_command(const char *word);
void maintain_print_help(const char *word); /* Which is a command. */
/* `arguments` start with the command. Returns the exit code, and fills `err` if it could not
 * run. */
int maintain_run(const struct strings *arguments, struct error *err);
