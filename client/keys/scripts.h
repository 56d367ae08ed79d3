/* Reads the scripts that a run executed or sourced, for what they follow besides the contents of
 * files. It searches for words, and in doubt finds too much. hipcc counts as a compiler. */
#pragma once

#include "client/keys/needs.h"
#include "client/observe/trace.h"

bool scripts_ran(const struct trace *trace);
/* Whether one asks for the time, the host, a random number, or a file's age. */
bool scripts_ask_the_moment(const struct trace *trace);
/* Where a script tests for empty files, the files that a shell looked at count as read. */
void scripts_add_tested_files(struct trace *trace);
/* Whether only shell scripts and simple text tools ran beside the compiler. */
bool scripts_are_simple(const struct trace *trace);
/* A shell script needs the variables that it names. One that could reach others needs them all. */
void scripts_add_needs(struct arena *arena, const struct trace *trace, struct needs *needs);
/* Whether the only use of a shell script's arguments is a plain child on its last line. */
bool scripts_end_with_arguments(const struct trace *trace, const char *script);
